import pandas as pd

from swelter.tables import join_tables, read_table, write_tables
from swelter_flows.attribution import reporting
from swelter_flows.engine.stages import Stored


def test_large_tables_are_joined_as_small_ones_are(tmp_path, monkeypatch):
    cases = [Stored(tmp_path / name) for name in ("spi", "NA")]
    for case, column in zip(cases, ("spi30", "swvl1"), strict=True):
        days = pd.DataFrame({"date": ["2003-08-01", "2003-08-02"], column: [0.1, None]})
        write_tables({"days": days}, case.path, site="here", variant=case.path.name)
    assert reporting.join_large_tables(cases, tmp_path) == []
    monkeypatch.setattr(reporting, "MAX_KEPT_BYTES", 10)
    (joined,) = reporting.join_large_tables(cases, tmp_path)
    join_tables([case.path for case in cases], tmp_path / "small")
    pd.testing.assert_frame_equal(read_table(joined), read_table(tmp_path / "small/days.csv"))
