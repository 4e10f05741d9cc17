from swelter.findings import read_summary
from swelter.report.page import Finding, Page, Section, write_page

MARKUP = '</p><script>alert(1)</script> &amp; <p class="finding result">'


def test_the_summary_is_read_back_as_it_was_written(tmp_path):
    first, north = Finding(MARKUP, MARKUP, "failure"), Finding("Warm in São Tomé.")
    south, last = Finding("Dry.", "By 3 °C.", "caution"), Finding("After the fold.")
    found = [first, "A paragraph.", Section("north", [north]), Section(MARKUP, [south], True), last]
    sections = [Section("Findings", found), Section("Skill", [Finding("Not in the summary.")])]
    report = write_page(Page("Why?", MARKUP, sections, "Synthetic."), tmp_path / "report.html")
    summary = read_summary(report.parent)
    assert (summary.title, summary.subtitle, summary.banner) == ("Why?", MARKUP, "Synthetic.")
    assert summary.findings == {"": [first, last], "north": [north], MARKUP: [south]}


def test_a_page_from_an_earlier_release_has_no_findings(tmp_path):
    (tmp_path / "report.html").write_text('<p class="finding result">Warm.</p>')
    assert not read_summary(tmp_path).findings


def test_the_first_screen_has_the_answer_and_three_cautions_and_the_rest_folds(tmp_path):
    cautions = [Finding(f"Doubt {n}.", tone="caution") for n in range(5)]
    sections = [Section("More", [Finding("Also.")])]
    page = Page("Why?", "", sections, answers=[Finding("So.")], cautions=cautions, variant="base")
    shown, _, folded = write_page(page, tmp_path / "report.html").read_text().partition("2 more")
    assert "Doubt 2." in shown
    assert "Doubt 3." not in shown
    assert '<details class="part"><summary><h2>More' in folded
    summary = read_summary(tmp_path)
    assert (summary.cautions, summary.findings["More"]) == (cautions, [Finding("Also.")])
    assert summary.text().splitlines()[::4] == ["So.", "The report has 2 more."]
