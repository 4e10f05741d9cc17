"""Where torch computes, and how it is kept reproducible."""

import getpass
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from swelter.errors import StudyError

DRIVER_TOOLS = ("nvidia-smi", "rocm-smi", "amd-smi")
"""Programs that come with a GPU's driver."""
_GENERATOR = threading.RLock()
"""torch has one generator for the process, so threads take turns with it."""


def may_be_gpu(device: str) -> bool:
    """Say whether a setting could mean a GPU on this machine. Asking torch takes seconds."""
    return device == "cuda" or (device == "auto" and any(map(shutil.which, DRIVER_TOOLS)))


def resolve_device(device: str) -> str:
    """Return ``cpu`` or ``cuda`` for the setting ``training.device``."""
    if not may_be_gpu(device):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise StudyError(
            "training.device: 'cuda' was asked for, but torch finds no GPU.",
            "Use 'auto' or 'cpu', or install a CUDA build of torch.",
        )
    return "cpu"


@contextmanager
def using(device: str) -> Iterator[None]:
    """Compute on a device. A user's processes take turns at a GPU, whose memory may hold only one.

    cuDNN would by default round to ten bits, and pick algorithms whose sums have no fixed order.
    """
    if device == "cpu":
        yield
        return
    import torch

    card = torch.cuda.get_device_properties(device).uuid
    lock = Path(tempfile.gettempdir(), f"swelter-{getpass.getuser()}-{card}.lock")
    full_precision = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with FileLock(lock, is_singleton=True), full_precision:
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise StudyError(
                "the GPU has too little free memory for this study.",
                "Set training.device to cpu, or lower training.batch_size.",
            ) from error
        finally:
            torch.cuda.empty_cache()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch on one thread: the order of a sum, and so a whole training, depends on it."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch's generator, and afterwards give the caller its own stream back."""
    import torch

    on_gpu = device == "cuda"
    with _GENERATOR, torch.random.fork_rng(devices=[torch.cuda.current_device()] if on_gpu else []):
        torch.default_generator.manual_seed(int(seed))
        if on_gpu:
            torch.cuda.manual_seed(int(seed))
        yield
