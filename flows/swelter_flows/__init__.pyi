from .fetching import fetch as fetch
from .job import IncompleteError as IncompleteError
from .job import Outcome as Outcome
from .running import check as check
from .running import demo as demo
from .running import run as run
