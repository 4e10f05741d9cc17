import pandas as pd

from studies import default_study
from swelter.attribution.explain.values import study_attributes
from swelter.attribution.report.variants import event_numbers
from swelter.report.page import Finding
from swelter.sweep.event import EventNumbers, joined_cautions


def test_a_driver_that_a_variant_lacks_is_no_estimate_of_zero():
    rows = [("circulation", 3, 2, 4), ("land", 0, 0, 0), ("forcing", 0, -0.2, 0.2)]
    event = pd.DataFrame(rows, columns=["quantity", "value", "low", "high"])
    about = study_attributes(default_study(), "here", "base") | {"target_units": "degC"}
    numbers = event_numbers(event, about)
    assert numbers.table["quantity"].tolist() == ["circulation", "forcing"]
    assert "land" not in numbers.quantities


def test_a_caution_stands_once_and_names_its_variants_unless_all_have_it():
    everyones, rare = Finding("A break.", tone="caution"), Finding("A gap.", tone="caution")
    answers = {
        ("here", "base"): EventNumbers(pd.DataFrame(), {}, [everyones]),
        ("here", "era5"): EventNumbers(pd.DataFrame(), {}, [everyones, rare]),
    }
    assert [each.headline for each in joined_cautions(answers)] == ["A break.", "In “era5”: A gap."]
