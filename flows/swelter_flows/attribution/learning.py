"""The stages that tune, train and explain networks. Only their workers import torch."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from swelter.attribution.explain.checks import probe
from swelter.attribution.explain.values import explain_member, explanation_seed, pool
from swelter.attribution.member import Member
from swelter.attribution.runtime import resolve_device
from swelter.attribution.samples import SPLITS, Samples
from swelter.attribution.study import Training
from swelter.extension import Architecture, Explainer
from swelter.tables import read_table, write_tables
from swelter.util.files import home
from swelter.util.seeds import derive_seed
from swelter_flows.engine.stages import Call, Stored, stage

if TYPE_CHECKING:
    from swelter.attribution.network import Network


@dataclass(frozen=True)
class Setting:
    """What all of a case's networks share."""

    site: Stored
    fields: Stored
    architecture: Architecture
    training: Training
    seed: int

    def samples(self) -> Samples:
        """Open the case's samples."""
        return Samples.load(self.site.path, self.fields.path)


@dataclass(frozen=True)
class Trained:
    """Where one trained network is."""

    stored: Stored
    number: int

    @property
    def folder(self) -> Path:
        """What `Member.load` reads."""
        return self.stored / str(self.number)

    def log_odds(self) -> np.ndarray:
        """Return a member's log-odds of the days of all splits."""
        return np.load(self.stored / f"{self.number}.npy")


def trained_in(results: Sequence[Stored]) -> list[Trained]:
    """Return the networks that some calls of `train` stored, in order."""
    found = [Trained(each, int(path.name)) for each in results for path in each.path.glob("*/")]
    return sorted(found, key=lambda trained: trained.number)


@stage
def tune(out: Path, setting: Setting, trials: int) -> None:
    """Search for training settings, going on from the last finished trial if interrupted."""
    from swelter.attribution.training import tuning
    from swelter.search import best, write_trials

    journal = home() / "cache" / "journals" / f"{Call('tune', (setting,), {}).key}.json"
    done = tuning.tune(
        setting.samples(),
        setting.architecture,
        setting.training,
        trials=trials,
        seed=setting.seed,
        journal=journal,
    )
    write_trials(done, out / "trials.json")
    write_tables({"trials": tuning.trials_table(done)}, out)
    (out / "best.json").write_text(json.dumps(best(done, "maximize").settings))


@stage
def train(out: Path, setting: Setting, numbers: range, *, refit: bool = False) -> None:
    """Train some members, or some refits on resampled years."""
    from swelter.attribution.network import Network
    from swelter.attribution.training import train_members

    samples = setting.samples()
    plan = samples.refit_plan if refit else samples.plan
    plans = [plan(setting.seed, number) for number in numbers]
    architecture, layout = setting.architecture, samples.layout
    members = train_members(
        architecture, layout, samples.inputs, samples.extreme, plans, setting.training
    )
    for number, member in zip(numbers, members, strict=True):
        member.save(out / str(number))
        if not refit:
            network = Network.restore(architecture, layout, member.weights)
            np.save(out / f"{number}.npy", samples.log_odds(network, samples.split(*SPLITS)))


@stage
def explain(
    out: Path, setting: Setting, explainer: Explainer, members: Sequence[Trained], daily_maps: bool
) -> None:
    """Explain every test day with some members. Store each one's own values, and their pool."""
    samples = setting.samples()
    days = samples.dated(samples.split("test"))
    background = samples.background(explainer.background, setting.seed)

    def explained(member: Trained) -> xr.Dataset:
        seed = explanation_seed(setting.seed, member.number)
        network = _restore(setting, samples, member)
        found = explain_member(explainer, network, days, background, seed=seed)
        own = found
        if "maps" in found and not daily_maps:
            own = found.drop_vars("maps").assign(mean_absolute_map=abs(found.maps).mean("time"))
        own.to_netcdf(out / f"{member.number}.nc")
        return found

    pool(map(explained, members)).to_netcdf(out / "pool.nc")


@stage
def check(
    out: Path, setting: Setting, explainers: tuple[Explainer, Explainer], member: Trained
) -> None:
    """Check one member's explanation against untrained networks and a second explainer."""
    weights = Member.load(member.folder).weights
    checks = probe(setting.samples(), setting.architecture, weights, explainers, setting.seed)
    write_tables({"checks": checks}, out)


@stage
def explain_refits(
    out: Path, setting: Setting, explainer: Explainer, refits: Sequence[Trained], scored: Stored
) -> None:
    """Explain the ensemble's confident extreme days with refits, each on resampled test years."""
    samples = setting.samples()
    chosen = samples.split(*SPLITS)[read_table(scored / "days.csv")["explained"] == 1]
    if not len(chosen):
        return
    days = samples.dated(chosen)
    background = samples.background(explainer.background, setting.seed)

    def explained(refit: Trained) -> xr.Dataset:
        seed = derive_seed(setting.seed, "explain refit", refit.number)
        drawn = samples.resample("test", np.random.default_rng(seed))
        weight = np.bincount(drawn, minlength=len(samples.inputs))[chosen].astype(float)
        network = _restore(setting, samples, refit)
        found = explain_member(explainer, network, days, background, seed=seed, maps=False)
        return found[["totals"]].assign(weight=("time", weight))

    pool(map(explained, refits)).to_netcdf(out / "pool.nc")


def _restore(setting: Setting, samples: Samples, trained: Trained) -> "Network":
    from swelter.attribution.network import Network

    weights, device = Member.load(trained.folder).weights, resolve_device(setting.training.device)
    return Network.restore(setting.architecture, samples.layout, weights, device)
