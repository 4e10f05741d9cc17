"""Run a small study of each kind, and a sweep, on a real Slurm, and cancel a job under each.

    python benchmarks/cluster.py [attribution] [extremes] [forecast] [sweep]

Slurm is started on loopback, as in the tests. The tables must be those of one process, byte for
byte, and no job may be left. The data are synthetic. Any fault ends with an AssertionError.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from crashing import finished_tasks, start, tables
from growing import FORECAST, write_data
from slurm import Slurm, slurm_on_loopback
from studies import DEFAULT, write_study
from swelter.kinds import kind_named
from swelter.study.document import read_document

CLUSTER = "use: slurm\ncores: 1\nmemory: 4GB\ninterface: lo\n"
EXTREMES = read_document(kind_named("extremes").file("demo.yaml"))
STUDIES = {
    "attribution": DEFAULT,
    "extremes": EXTREMES,
    "forecast": FORECAST,
    "sweep": {key: EXTREMES[key] for key in EXTREMES if key != "variants"}
    | {"sweep": {"target.days": [3, 7], "warming.change": [1.0, 1.2]}},
}


def compare(name: str, slurm: Slurm, folder: Path) -> None:
    """Run one of the studies in one process and on the cluster, each in a new home."""
    write_data(folder)
    (folder / "slurm.yaml").write_text(CLUSTER)
    run = "run", write_study(folder, STUDIES[name]), "--out"
    with start(*run, "alone", cwd=folder, SWELTER_WORKERS="0", SWELTER_HOME="first") as alone:
        alone.finish()
    with start(*run, "shared", "--cluster=slurm.yaml", cwd=folder, **slurm.environment) as shared:
        shared.until(lambda: finished_tasks(folder / "mlruns"), every=0.05)
        slurm("scancel", *slurm.jobs())
        output = shared.finish()
    assert "A Slurm job has ended" in output, output
    assert "Traceback" not in output, output
    assert not slurm.jobs()
    assert tables(folder / "shared") == tables(folder / "alone")
    print(f"{name}: outlived a cancelled job; {len(tables(folder / 'alone'))} files are the same")


if __name__ == "__main__":
    with slurm_on_loopback() as running:
        for study in sys.argv[1:] or STUDIES:
            with tempfile.TemporaryDirectory() as scratch:
                compare(study, running, Path(scratch))
