"""Made-up numbers in NASA's layouts, from files and from a stand-in on loopback."""

import numpy as np
import pytest

from providers.servers.loopback import Files
from swelter.data.inspection import inspect_file
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter_plugins.sources.gistemp import Gistemp

REQUEST = Request(variables=("gmst",), daily=False)
CSV = """\
Land-Ocean: Global Means
Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,J-D,D-N,DJF,MAM,JJA,SON
2001,-.11,-.02,.03,.04,.05,.06,.07,.08,.09,.10,.11,1.00,.13,***,***,.04,.07,.10
2002,1.21,1.22,***,***,***,***,***,***,***,***,***,***,***,***,1.14,***,***,***
"""
TEXT = """\
        GLOBAL Land-Ocean Temperature Index in 0.01 degrees Celsius   base period: 1951-1980

                    Notes: 1950 DJF = Dec 1949 - Feb 1950 ;  ***** = missing

Year   Jan  Feb  Mar  Apr  May  Jun  Jul  Aug  Sep  Oct  Nov  Dec    J-D D-N    DJF  MAM  Year
2001   -11   -2    3    4    5    6    7    8    9   10   11  100     13 ***   ****    4  2001

Year   Jan  Feb  Mar  Apr  May  Jun  Jul  Aug  Sep  Oct  Nov  Dec    J-D D-N    DJF  MAM  Year
2002   121  122 **** **** **** **** **** **** **** **** **** ****   **** ***    114 ****  2002

Divide by 100 to get changes in degrees Celsius (deg-C).
"""
VALUES = [-0.11, -0.02, *np.arange(3, 12) / 100, 1, 1.21, 1.22]


def read(tmp_path, text):
    (tmp_path / "nasa.csv").write_text(text)
    return read_source(Gistemp(path=tmp_path / "nasa.csv"), REQUEST, "nasa")["gmst"]


@pytest.mark.parametrize(
    "text",
    [CSV, TEXT, CSV.replace(",", " ,"), "\ufeff" + CSV.replace(",", ";").replace(".", ",")],
    ids=["csv", "text", "padded", "from a German spreadsheet"],
)
def test_every_edition_gives_the_same_months(tmp_path, text):
    gmst = read(tmp_path, text)
    np.testing.assert_allclose(gmst, VALUES, atol=1e-6)
    assert (str(gmst["time"].values[-1])[:10], gmst.attrs["spacing"]) == ("2002-02-01", "monthly")


@pytest.mark.parametrize(
    "header", ["year,gmst", "Year,GMST", "Land-Ocean Index (C)\nYear,No_Smoothing"]
)
def test_a_table_of_years_is_read_too(tmp_path, header):
    gmst = read(tmp_path, f"{header}\n2001,0.5\n2002,0.6\n2003,0.55\n2004,0.7\n")
    np.testing.assert_allclose(gmst, [0.5, 0.6, 0.55, 0.7], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV.replace("Global", "Northern Hemispheric"), "not the global mean"),
        (CSV[:-62], "line 4: this is not a year and twelve months"),
        (CSV + CSV, "line 7: 2001 comes again"),
        (CSV[: CSV.index("2001")], "no values"),
    ],
)
def test_other_and_damaged_files_are_refused(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, text)


def test_inspect_proposes_this_source_for_the_text_edition(tmp_path):
    (tmp_path / "nasa.txt").write_text(TEXT)
    inspection = inspect_file(tmp_path / "nasa.txt")
    assert inspection.source["use"] == "gistemp"
    assert inspection.variables["gmst"].greatest == pytest.approx(1.22)


def test_it_is_downloaded_once(tmp_path, monkeypatch):
    monkeypatch.setenv("SWELTER_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Files() as server:
        server.files["/GLB.Ts+dSST.csv"] = CSV.encode()
        source = Gistemp(url=server.url)
        assert len(source.downloads([REQUEST])) == 1
        for _ in range(2):
            np.testing.assert_allclose(read_source(source, REQUEST, "n")["gmst"], VALUES, atol=1e-6)
    assert len(server.calls) == 1
