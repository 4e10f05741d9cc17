"""Where torch computes, and how it is kept reproducible."""

from collections.abc import Iterator
from contextlib import contextmanager

from swelter.errors import StudyError


def resolve_device(device: str) -> str:
    """Return ``cpu`` or ``cuda`` for the setting ``training.device``."""
    if device == "cpu":
        return device
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise StudyError(
            "training.device: 'cuda' was asked for, but torch finds no GPU. Use 'auto' or 'cpu', "
            "or install a CUDA build of torch."
        )
    return "cpu"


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
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if on_gpu else []):
        torch.default_generator.manual_seed(int(seed))
        if on_gpu:
            torch.cuda.manual_seed(int(seed))
        yield
