"""Years as text, the way a study file writes them."""


def year_spans(years: tuple[int, ...] | list[int] | set[int]) -> list[str]:
    """Return years as the shortest list of ranges, such as ``["1961-1990", "1995"]``."""
    firsts = sorted(year for year in years if year - 1 not in years)
    lasts = sorted(year for year in years if year + 1 not in years)
    return [f"{a}" if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True)]


def format_years(years: tuple[int, ...] | list[int] | set[int]) -> str:
    """Return years as text, such as ``1961-1990, 1995``."""
    return ", ".join(year_spans(years))
