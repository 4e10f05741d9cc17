"""How each explanation fared in its checks."""

from collections.abc import Iterator, Sequence

import pandas as pd

from swelter.attribution.report import words
from swelter.attribution.report.case import CaseResults
from swelter.report.page import Block, Table, listed, number


def check_blocks(cases: Sequence[CaseResults]) -> list[Block]:
    """Return what each check of the explanation means, and a row of values for each case."""
    checks = pd.concat([case.table("checks") for case in cases])
    if checks.empty:
        return []
    rows = [
        {"Site": site, "Variant": variant}
        | {
            _name(row.check): number(row.value) + ("" if row.passed else " (FAILED)")
            for row in own.itertuples()
        }
        for (site, variant), own in checks.groupby(["site", "variant"], sort=False)
    ]
    caption = " ".join(
        f"{_name(row.check)} is {row.meaning}, and passes up to {row.limit:g}."
        for row in checks.drop_duplicates(["check", "meaning"]).itertuples()
    )
    return [
        "An explanation should add up to the prediction, depend on what the networks learnt, and "
        "not hang on the method of explaining.",
        Table(pd.DataFrame(rows), caption, labels=2),
    ]


def failed_checks(cases: Sequence[CaseResults]) -> Iterator[tuple[str, str]]:
    """Yield a headline and its detail for each check that any of a site's variants fails."""
    checks = pd.concat([case.table("checks") for case in cases])
    if checks.empty:
        return
    for check, rows in checks[~checks["passed"].astype(bool)].groupby("check", sort=False):
        first = rows.iloc[0]
        values = listed(f"{number(row.value)} in “{row.variant}”" for row in rows.itertuples())
        detail = f"{words.capitalised(first['meaning'])} is {values}, above {first['limit']:g}."
        if check == "completeness":
            detail += " Raise the explainer's draws or steps, or use exact-shapley."
        yield f"The explanation fails a check: {_name(str(check)).lower()}.", detail


def _name(check: str) -> str:
    return words.capitalised(check.replace("_", " "))
