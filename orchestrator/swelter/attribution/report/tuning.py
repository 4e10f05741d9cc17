"""What the search for training settings chose."""

from collections.abc import Sequence

import pandas as pd

from swelter.attribution.report.case import CaseResults
from swelter.report.page import Block, Table, number


def tuning_blocks(cases: Sequence[CaseResults]) -> list[Block]:
    """Return the settings that each tuned case's networks were trained with."""
    rows = []
    for case in cases:
        if len(trials := case.table("trials")):
            best = trials.iloc[trials["score"].argmax()]
            rows.append(
                {
                    "Site": case.site,
                    "Variant": case.variant,
                    "Trials (pruned)": f"{len(trials)} ({trials['score'].isna().sum()})",
                    "Learning rate": f"{best['learning_rate']:.2g}",
                    "Weight decay": f"{best['weight_decay']:.2g}",
                    "Batch": number(best["batch_size"], 0),
                    "Multiplier": number(best["multiplier"], 1),
                    "Score": number(best["score"], 3),
                    "Untuned score": number(trials["score"].iloc[0], 3),
                }
            )
    caption = (
        "The settings of the best tuning trial, with which every network was then trained. The "
        "score is balanced accuracy less the class-balanced loss, on the validation years."
    )
    return [Table(pd.DataFrame(rows), caption, labels=2)] if rows else []
