"""Numbers as people and spreadsheets write them."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swelter.data.options import numbers_among
from swelter.errors import DataError

BLANK = "[-.?*/\N{EM DASH}]*|<?n[./]?a[.>]?|nan|null|none|missing|m|[+-]?inf|#[a-z/0]+[!?]?"
_NUMBER = r"[+-]?(\d{1,3}(%s\d{3})+|\d*)(%s\d*)?([eE][+-]?\d+)?"


def holds_numbers(cells: pd.Series) -> bool:
    """Tell whether a column is empty or holds a number, as one of names or flags does not."""
    filled = cells[cells != ""]
    return filled.empty or bool(filled.str.fullmatch(r"[-+\d.,eE ]*\d").any())


def parse_numbers(
    cells: pd.Series, decimal: str | None, missing: tuple[str, ...], origin: str
) -> NDArray[np.float64]:
    """Read a column of text, indexed by line number, with NaN for every mark of a missing value."""
    codes, distinct = pd.factorize(cells)
    texts = (
        pd.Series(distinct)
        .str.normalize("NFKC")
        .str.replace("[\N{MINUS SIGN}\N{EN DASH}]", "-", regex=True)
    )
    blank = texts.str.fullmatch(BLANK, case=False) | texts.isin(missing)
    texts = texts.mask(blank, "").str.replace("[ '\u2019](\\d{3})", r"\1", regex=True)
    fits = {
        mark: texts.str.fullmatch(_NUMBER % (re.escape(group), re.escape(mark)))
        & ~texts.str.match(rf"[+-]?0{re.escape(group)}")
        for mark, group in ((".", ","), (",", "."))
    }
    if decimal is None:
        decimal = "," if fits[","].sum() > fits["."].sum() else "."
        if fits[","].all() and fits["."].all() and texts.str.contains(",").any():
            at = int(texts.str.contains(",").to_numpy()[codes].argmax())
            raise DataError(
                f"{origin}, line {cells.index[at]}: the comma in {cells.iloc[at]!r} may mark "
                "decimals or thousands.",
                'Add `decimal: ","` or `decimal: "."` to the source.',
            )
    plain = texts.str.replace("." if decimal == "," else ",", "").str.replace(",", ".")
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy(np.float64)
    invalid = (~fits[decimal].to_numpy() | (np.isnan(numbers) & ~blank.to_numpy()))[codes]
    if invalid.any():
        at = int(invalid.argmax())
        raise DataError(
            f"{origin}, line {cells.index[at]}: {cells.iloc[at]!r} is not a number like the "
            "others.",
            "A flag is attached to it: put the flags in a column of their own, or remove them."
            if re.fullmatch(r"[-+\d.,]*\d ?[^\d\s.,]", cells.iloc[at])
            else "Correct it or, if it marks a missing value, add `missing: "
            f'["{cells.iloc[at]}"]` to the source.',
        )
    return np.where(np.isin(numbers, numbers_among(missing)), np.nan, numbers)[codes]
