"""Result tables as CSV that read back as they were written."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

# A site may be called "2003" or "NA".
NAME_COLUMNS = ("site", "region", "variant", "against", "broken_by")
DATE_COLUMNS = ("date", "issued", "valid")


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path, **labels: str) -> None:
    """Write each table as ``<name>.csv``, with the labels as its first columns."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        labelled = table.assign(**labels)[[*labels, *(c for c in table if c not in labels)]]
        labelled.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")


def read_table(path: Path) -> pd.DataFrame:
    """Return a table that `write_tables` wrote."""
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(NAME_COLUMNS, str),
        keep_default_na=False,
        na_values=[""],
    )
    return table.assign(**{c: pd.to_datetime(table[c]) for c in DATE_COLUMNS if c in table})


def join_tables(folders: Iterable[Path], out: Path) -> None:
    """Write each table that any of the folders has, with the rows of them all."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for folder in folders:
        for path in sorted(folder.glob("*.csv")):
            parts.setdefault(path.stem, []).append(read_table(path))
    write_tables({name: pd.concat(tables) for name, tables in parts.items()}, out)


def format_table(table: pd.DataFrame, digits: int = 2) -> str:
    """Return a table as aligned plain text, with a line's end after it."""
    return table.to_string(index=False, na_rep="-", float_format=f"{{:.{digits}f}}".format) + "\n"
