"""swelter's Python API: every command is a thin call into one of these functions.

Names are listed in ``__init__.pyi`` and imported on first use, which keeps start-up quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
