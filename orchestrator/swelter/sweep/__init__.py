"""Sweeps and other variants side by side: the range of an answer, and which choice moves it."""
