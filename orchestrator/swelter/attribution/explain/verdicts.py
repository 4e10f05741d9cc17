"""Which conclusions survive resampled years and every variant of the study."""

import numpy as np
import pandas as pd

MIN_AUC = 0.7
MIN_EXPLAINED_DAYS = 10
REPEATED = "it gives an earlier variant's very numbers, so it is no further test"


def too_little_skill(auc: float, auc_low: float, explained_days: int) -> str | None:
    """Return why a model with this test skill should not be interpreted, if it should not."""
    if np.isnan(auc):
        return "its test days are all of one class"
    if auc < MIN_AUC:
        return f"its test AUC is {auc:.2f}, under {MIN_AUC}"
    if auc_low <= 0.5:
        return f"the interval of its test AUC reaches down to {auc_low:.2f}, which is chance"
    if explained_days < MIN_EXPLAINED_DAYS:
        return f"it calls {explained_days} test days extreme, under {MIN_EXPLAINED_DAYS}"
    return None


def skill_warning(skill: pd.DataFrame, shares: pd.DataFrame) -> str | None:
    """Apply `too_little_skill` to one case's rows of ``skill.csv`` and ``shares.csv``."""
    ensemble = skill[(skill["model"] == "ensemble") & (skill["coverage"] == 100)].iloc[0]
    return too_little_skill(ensemble["auc"], ensemble["auc_low"], int(shares["days"].iloc[0]))


def without_repeats(claims: pd.DataFrame) -> pd.DataFrame:
    """Withhold a claim in each variant that only repeats an earlier variant's numbers."""
    judged = claims[claims["status"] != "withheld"]
    repeats = judged.index[judged.duplicated(["site", "claim", "margin", "low", "high"])]
    claims = claims.copy()
    claims.loc[repeats, ["status", "reason"]] = "withheld", REPEATED
    return claims


def verdicts_table(claims: pd.DataFrame) -> pd.DataFrame:
    """Judge each site's claims over its variants: the rows of ``verdicts.csv``."""
    rows = []
    for (site, claim), tested in claims.groupby(["site", "claim"], sort=False):
        first, verdict = tested.iloc[0], _verdict(tested["status"].tolist())
        if verdict == "withheld":
            rows.append((site, claim, verdict, "", f"In {first.variant}, {first.reason}."))
            continue
        held = tested.variant[tested.status == "holds"]
        evidence = [f"Holds in {', '.join(held) or 'no variant'}."]
        if first.status == "holds":
            evidence.append(f"In {first.variant}: {first.reason}.")
        for row in tested[tested.status != "holds"].itertuples():
            word = "Not judged" if row.status == "withheld" else str(row.status).capitalize()
            evidence.append(f"{word} in {row.variant}: {row.reason}.")
        if len(tested) == 1:
            evidence.append("No other variant tested it.")
        breakers = tested.variant[tested.status.isin(["unclear", "reversed"])]
        broken_by = ", ".join(breakers) if verdict == "fragile" else ""
        rows.append((site, claim, verdict, broken_by, " ".join(evidence)))
    return pd.DataFrame(rows, columns=["site", "claim", "verdict", "broken_by", "evidence"])


def _verdict(statuses: list[str]) -> str:
    """Return the verdict on a claim from its status in each variant, the first variant first."""
    judged = [status for status in statuses if status != "withheld"]
    if statuses[0] == "withheld":
        return "withheld"
    if set(judged) == {"holds"}:
        return "robust" if len(judged) > 1 else "supported"
    if "holds" in judged:
        return "fragile"
    return "contradicted" if judged[0] == "reversed" else "inconclusive"
