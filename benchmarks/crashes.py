"""Stop a study in every rough way, run it again, and compare with a run that was left alone.

    python benchmarks/crashes.py [kills] [interrupts] [disks] [races] [--seed N]

``kills`` sends SIGKILL at twenty random moments, five to each of four new homes. ``interrupts``
presses Ctrl-C. ``disks`` fills a small tmpfs, and so needs root. ``races`` starts four runs at
once in a new home. The data are synthetic. Any fault ends the script with an AssertionError.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from crashing import (
    Process,
    damage,
    finished_members,
    finished_tasks,
    registered,
    small_disk,
    start,
    tables,
)
from studies import write_study

WAYS = {
    "one process": {"SWELTER_WORKERS": "0"},
    "one worker": {"SWELTER_WORKERS": "1"},
    "two workers": {"SWELTER_WORKERS": "2"},
    "two Dask workers": {"SWELTER_CLUSTER": "local:2"},
}
NEW_DATABASES = (".partial-*mlflow.db", "prefect/.partial-*prefect.db")
Moment = tuple[str, Callable[[], object]]


class Trial:
    """One new home, in which a study is started until it finishes."""

    def __init__(self, study: Path, folder: Path, way: str) -> None:
        folder.mkdir(exist_ok=True)
        self.study, self.folder, self.way = study, folder, way
        self.home = folder / "mlruns"
        self._finished: dict[str, int] = {}

    def start(self) -> Process:
        """Start the command, and note which tasks had finished before."""
        self._finished = finished_tasks(self.home) | self._finished
        return start("run", self.study, cwd=self.folder, **WAYS[self.way])

    def after_tasks(self, count: int) -> Moment:
        """Return the moment at which this many tasks, and at least one more than now, are done."""
        count = max(count, len(finished_tasks(self.home)) + 1)
        return f"after task {count}", lambda: len(finished_tasks(self.home)) >= count

    def registering(self, count: int) -> Moment:
        """Return the moment at which the registry has files of this many runs."""
        return f"registering run {count}", lambda: len([*self.home.glob("artifacts/*")]) >= count

    def say(self, what: str, result: str) -> None:
        """Print a row of the table."""
        print(f"{self.way:<18}{what:<48}{result}", flush=True)

    def finish_like(self, clean: "Trial") -> None:
        """Let the study finish, and audit the home."""
        with self.start() as run:
            run.finish()
        now = finished_tasks(self.home)
        assert now.keys() == finished_tasks(clean.home).keys(), "other tasks ran"
        assert self._finished.items() <= now.items(), "a finished task was computed again"
        assert tables(self.folder / "results") == tables(clean.folder / "results"), "other tables"
        assert registered(self.home) == registered(clean.home), registered(self.home)
        assert not damage(self.home), damage(self.home)
        self.say("run again", "same tables; nothing repeated, broken, stuck or orphaned")


def kills(clean: Trial, root: Path, rng: random.Random) -> None:
    """Kill each home's first start, three runs after a random task, and one that registers."""
    tasks, runs = len(finished_tasks(clean.home)), len([*clean.home.glob("artifacts/*")])

    def moments(trial: Trial, database: str) -> Iterator[Moment]:
        yield f"creating {database.partition('*')[2]}", lambda: any(trial.home.glob(database))
        yield from map(trial.after_tasks, sorted(rng.sample(range(1, tasks - 2), 3)))
        yield trial.registering(rng.randrange(1, runs - 1))

    for number, way in enumerate(WAYS):
        trial = Trial(clean.study, root / f"killed-{number}", way)
        for name, reached in moments(trial, NEW_DATABASES[number % 2]):
            delay = rng.uniform(0, 0.3 if name.startswith("after") else 0.05)
            with trial.start() as run:
                run.until(reached, every=0.02)
                time.sleep(delay)
                run.kill()
            kept = len(finished_members(trial.home))
            trial.say(f"kill -9 {name} + {delay:.2f} s", f"{kept} networks kept")
        trial.finish_like(clean)


def interrupts(clean: Trial, root: Path, rng: random.Random) -> None:
    """Press Ctrl-C during each way of computing, and time the end of the last process."""
    trial = Trial(clean.study, root / "interrupted", "")
    for number, trial.way in enumerate(WAYS):
        name, reached = trial.after_tasks(3 * number + rng.randrange(4, 6))
        with trial.start() as run:
            run.until(reached, every=0.02)
            pressed = time.monotonic()
            output = run.interrupt()
        assert "Traceback" not in output, output
        trial.say(f"Ctrl-C {name}", f"all gone in {time.monotonic() - pressed:.1f} s")
    trial.way = "one process"
    trial.finish_like(clean)


def disks(clean: Trial, root: Path, rng: random.Random) -> None:
    """Fill the disk before the first start, during training, and during registration."""
    (root / "disk").mkdir()
    with small_disk(root / "disk", 200) as disk:
        trial = Trial(clean.study, disk, "one process")
        first = "before the first start", lambda: True
        for name, reached in first, trial.after_tasks(rng.randrange(5, 9)), trial.registering(2):
            with trial.start() as run:
                run.until(reached, every=0.02)
                run.popen.suspend()
                with suppress(OSError):  # it is meant not to fit
                    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).total))
                run.popen.resume()
                output = run.finish(2)
            assert "is full" in output, output
            assert "Traceback" not in output, output
            (disk / "ballast").unlink()
            trial.say(f"disk full {name}", "one message, status 2")
        trial.finish_like(clean)


def races(clean: Trial, root: Path, rng: random.Random) -> None:
    """Start four runs at once, with one home and one results folder."""
    trial = Trial(clean.study, root / "raced", "one process")
    with ExitStack() as stack:
        for run in [stack.enter_context(trial.start()) for _ in range(4)]:
            assert "Traceback" not in run.finish(), run.output
    trial.say("four runs at once", "all finished")
    trial.finish_like(clean)


def main() -> None:
    """Run the parts that the command line names, by default all."""
    parts = {part.__name__: part for part in (kills, interrupts, disks, races)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chosen = [parts[name] for name in arguments.parts or parts]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        study = write_study(root, training={"members": 4, "refits": 2, "epochs": 2})
        clean = Trial(study, root / "clean", "one process")
        with clean.start() as run:
            run.finish()
        assert not damage(clean.home), damage(clean.home)
        clean.say("left alone", f"{len(finished_members(clean.home))} networks")
        for part in chosen:
            part(clean, root, random.Random(arguments.seed))


if __name__ == "__main__":
    main()
