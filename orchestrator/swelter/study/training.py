"""The ``training`` block of an attribution study."""

from typing import Literal

from pydantic import Field

from swelter.options import Options


class Training(Options):
    """How the ensemble is trained. Tuning replaces the last four settings."""

    members: int = Field(20, ge=1, le=1000)
    """Networks in the ensemble, each from its own seed."""
    refits: int = Field(20, ge=0, le=1000)
    """Further members, trained and scored on resampled years, that give the shares' intervals."""
    epochs: int = Field(75, ge=1, le=10_000)
    """The most passes over the training days."""
    patience: int = Field(5, ge=1)
    """Stop after this many epochs without a better validation loss."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """``auto`` takes a GPU when there is one."""
    learning_rate: float = Field(2.5e-4, gt=0, le=1)
    """Of AdamW."""
    weight_decay: float = Field(0.02, ge=0)
    """Of AdamW."""
    batch_size: int = Field(32, ge=2, le=4096)
    """Days in a step."""
    multiplier: float = Field(7, gt=0)
    """An extreme day weighs sqrt(multiplier x ordinary days / extreme days)."""
