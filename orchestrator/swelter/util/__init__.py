"""Plumbing that every layer uses: files, the console, seeds, URLs and years as text."""
