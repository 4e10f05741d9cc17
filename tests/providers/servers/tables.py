"""Made-up numbers in the layouts of NOAA's CO2, GHCN-Daily and ECA&D."""

import pandas as pd


def co2(last_month):
    rows = [
        f"{m.year},{m.month},{m.year + (m.month - 0.5) / 12:.4f},{315 + n / 8:.2f},0,-1,-9.99,-0.99"
        for n, m in enumerate(pd.period_range("1958-03", last_month, freq="M"))
    ]
    header = "# Made up\nyear,month,decimal date,average,deseasonalized,ndays,sdev,unc"
    return "\n".join([header, *rows, ""]).encode()


def ghcn(station, tenths):
    header = '"STATION","DATE","LATITUDE","LONGITUDE","ELEVATION","NAME","TMAX","TMAX_ATTRIBUTES"'
    rows = [
        f'"{station}","2000-06-{day:02}","1","2","3","SOMEWHERE, XX","{value:5}",",,E"'
        for day, value in enumerate(tenths, 1)
    ]
    return "\n".join([header, *rows, ""]).encode()


def ecad(element, station, tenths):
    header = f"Made up, for a test.\n\nSTAID, SOUID,    DATE,   {element}, Q_{element}"
    rows = [f"{station:6},100001,200006{day:02},{v:5},    0" for day, v in enumerate(tenths, 1)]
    return "\r\n".join([header, *rows, ""]).encode()
