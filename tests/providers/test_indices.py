"""Made-up climate indices in their providers' layouts, from files and from a stand-in."""

import re

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError, DownloadError
from swelter.extension.catalogue import Catalogue
from swelter_flows.cli import app
from swelter_plugins.sources.indices import Indices
from swelter_plugins.sources.table import Table

VALUES = np.random.default_rng(0).normal(size=20).round(1)
DAYS = pd.date_range("2015-01-07", periods=20)
WEEKS = pd.date_range("2015-01-07", periods=20, freq="7D")
MONTHS = pd.date_range("2015-01-01", periods=20, freq="MS")
LETTERS = "DJFMAMJJASONDJ"


def lines(header, row, times, footer=""):
    rows = (
        row.format(t=t, v=v, sst=27 + v, season=LETTERS[t.month - 1 : t.month + 2])
        for t, v in zip(times, VALUES, strict=True)
    )
    return header + "\n".join(rows) + "\n" + footer


def by_year(cell, missing):
    cells = [cell(value) for value in VALUES] + [missing] * 4
    return "".join(f" {2015 + n}{''.join(cells[12 * n : 12 * n + 12])}\n" for n in (0, 1))


YMD = "{t.year} {t.month:2} {t.day:2}"
# For each of the providers' files: its text, a variable, and the times of that variable's values.
FILES = {
    "pdo.data": (
        "  2015  2016\n" + by_year("{:7.2f}".format, "  -7.77") + "  -7.77\n 5N-5S\n 1950 on\n",
        *("pdo", MONTHS),
    ),
    "oni.ascii.txt": (
        lines(" SEAS  YR   TOTAL   ANOM\n", "  {season} {t.year} {sst:6.2f} {v:6.2f}", MONTHS),
        *("oni", MONTHS),
    ),
    "rmm.74toRealtime.txt": (
        lines(
            " Made up\n year, month, day, RMM1, RMM2, phase, amplitude.  Missing Value= 1.E36\n",
            YMD + "  0.5  {v}  3  1.2  Final_value:__made_&_up",
            DAYS,
            "2015  1 27  1.E36  1.E36  999  1.E36  Missing_value\n",
        ),
        *("rmm2", DAYS),
    ),
    "romi.cpcolr.1x.txt": (lines("", YMD + "  0 {v:9.5f}  0.20000  1.10000", DAYS), "romi1", DAYS),
    "wksst9120.for": (
        lines(
            " Weekly SST\n\n           Nino1+2      Nino34\n Week      SST SSTA     SST SSTA\n",
            " {t:%d%b%Y}     24.9-1.1     {sst:4.1f}{v:4.1f}",
            WEEKS,
        ),
        *("nino34_anomaly", WEEKS),
    ),
    "norm.daily.nao.cdas.z500.19500101_current.csv": (
        lines("year,month,day,nao_index_cdas\n", "{t:%Y,%m,%d},{v}", DAYS, "2015,1,27,\n"),
        *("nao", DAYS),
    ),
    "norm.daily.pna.index.b500101.current.ascii": (
        lines("", YMD + "{v:7.3f}", DAYS, "2015  1 27-99.000\n2015  1 28*******\n"),
        *("pna", DAYS),
    ),
}


def assert_read(source, name, times):
    read = read_source(source, Request(variables=(name,), daily=False), "index")[name]
    read = read.dropna("time")
    assert list(read.indexes["time"]) == list(times)
    np.testing.assert_allclose(read, VALUES, atol=1e-6)


@pytest.mark.parametrize("file", FILES)
def test_each_layout_is_proposed_and_read(tmp_path, file):
    text, name, times = FILES[file]
    (path := tmp_path / file).write_text(text)
    shown = CliRunner().invoke(app, ["inspect", str(path)]).output
    assert "use: indices" in shown
    assert re.search(rf"\n +{name} ", shown)
    assert_read(Indices(path=path), name, times)


def test_a_file_from_a_german_spreadsheet_is_read_alike(tmp_path):
    text = re.sub(" +", ";", re.sub("(?m)^ +", "", FILES["pdo.data"][0])).replace(".", ",")
    (path := tmp_path / "saved.csv").write_text(text)
    assert_read(Indices(path=path, variables={"amo": "value"}), "amo", MONTHS)


def test_a_line_that_is_cut_short_is_refused(tmp_path):
    (path := tmp_path / "cut.txt").write_text(FILES["oni.ascii.txt"][0][:-8])
    with pytest.raises(DataError, match=r"cut\.txt, line 21: there are 3 cells"):
        Indices(path=path).read(Request())


def test_the_table_reader_names_the_source_that_reads_the_layout(tmp_path):
    (path := tmp_path / "a.txt").write_text(FILES["pdo.data"][0])
    with pytest.raises(DataError, match="PSL's monthly index: read it with `use: indices`"):
        Table(path=path).read(Request())


def test_a_mean_of_three_months_is_not_known_in_its_middle_month(tmp_path):
    for file, latency in (("oni.ascii.txt", 31), ("pdo.data", 0)):
        (tmp_path / file).write_text(FILES[file][0])
        assert Indices(path=tmp_path / file).latency() == latency
    assert Indices(index=["nao", "oni"]).latency() > 31


def test_each_index_is_downloaded_once_and_only_when_asked_for(files):
    files.files |= {f"/{file}": text.encode() for file, (text, *_) in FILES.items()}
    source = Indices(index=["pdo", "oni", "rmm", "romi", "nino", "nao", "ao"], url=files.url)
    for count, (_, name, times) in enumerate(list(FILES.values())[:-1], 1):
        assert_read(source, name, times)
        assert_read(source, name, times)
        assert len(files.calls) == count
    with pytest.raises(DownloadError, match=r"NOAA CPC has no norm\.daily\.ao"):
        source.files(Request(variables=("ao",)))
    with pytest.raises(ValidationError, match="either `path`"):
        Indices()


def test_every_source_that_downloads_states_its_credit():
    plugins = [each.plugin for each in Catalogue().installed if each.package == "swelter"]
    providers = [plugin for plugin in plugins if "url" in plugin.model_fields]
    assert len(providers) > 8
    assert [plugin.name for plugin in providers if plugin.credit is None] == []
