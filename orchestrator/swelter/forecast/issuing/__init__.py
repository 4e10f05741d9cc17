"""The forecasts that are issued: their bulletin, and their record."""
