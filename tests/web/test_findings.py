from swelter.report.page import Finding, Page, Section, write_page
from swelter_flows.web.findings import read_opening

MARKUP = '</p><script>alert(1)</script> &amp; <p class="finding result">'


def test_the_opening_is_read_back_as_it_was_written(tmp_path):
    first, north = Finding(MARKUP, MARKUP, "failure"), Finding("Warm in São Tomé.")
    south, last = Finding("Dry.", "By 3 °C.", "caution"), Finding("After the fold.")
    found = [first, "A paragraph.", Section("north", [north]), Section(MARKUP, [south], True), last]
    sections = [Section("Findings", found), Section("Skill", [Finding("Not in the opening.")])]
    report = write_page(Page("Why?", MARKUP, sections, "Synthetic."), tmp_path / "report.html")
    opening = read_opening(report)
    assert (opening.title, opening.subtitle, opening.banner) == ("Why?", MARKUP, "Synthetic.")
    assert opening.findings == {"": [first, last], "north": [north], MARKUP: [south]}


def test_a_file_that_is_no_report_has_no_findings(tmp_path):
    (path := tmp_path / "report.html").write_bytes(b'\xff</strong><p class="finding x">a</p><![')
    assert not read_opening(path).findings
