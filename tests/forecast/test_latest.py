import pandas as pd

from swelter.forecast.report.latest import latest_forecast

TODAY = pd.Timestamp("2024-07-10")


def record(folder, *rows):
    usual = {"region": "west", "variant": "base", "model": "blend", "lead": 1, "lower": -3.0}
    usual |= {"issued": "2024-07-08", "valid": "2024-07-08", "upper": 4.0, "forecast": 1.26}
    table = pd.DataFrame([usual | {"forecast_temperature": 24.0} | row for row in rows])
    table.to_csv(folder / "forecasts.csv", index=False)
    return folder


def test_the_latest_standing_forecast_of_the_blend_is_shown(tmp_path):
    assert "No forecast is on record" in latest_forecast(tmp_path, TODAY)[0]
    others = [
        {"issued": "2024-07-01", "valid": "2024-07-01"},
        {"issued": "2024-07-09", "valid": "2024-07-09", "retracted": "2024-07-09T12:00:00Z"},
        {"model": "ridge"},
        {"variant": "other"},
    ]
    rows = [{"p_hot": 0.31, "skilful": True}, *(row | {"forecast": 30.0} for row in others)]
    finding, table = latest_forecast(record(tmp_path, *rows), TODAY)
    amount = "+1.3 K (\N{MINUS SIGN}3.0 to +4.0)"
    assert finding.headline == f"Forecast for the week from 2024-07-08: {amount} in west."
    assert finding.tone == "result"
    assert list(table.body()) == [["west", "2024-07-08", amount, "24.0", "31%", "yes"]]
    assert "have passed" in latest_forecast(tmp_path, pd.Timestamp("2024-07-15"))[0].detail


def test_a_grid_is_shown_by_its_coolest_and_its_warmest_cell(tmp_path):
    cells = ({"region": "grid", "lat": n, "lon": 5.5, "forecast": n / 10} for n in range(20))
    finding, table = latest_forecast(record(tmp_path, *cells), TODAY)
    assert "+1.9 K" in finding.headline
    assert table.rows["Place"].tolist() == ["the cell 0, 5.5", "the cell 19, 5.5"]
