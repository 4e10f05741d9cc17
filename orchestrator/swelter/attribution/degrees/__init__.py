"""Each driver's part in the temperature anomaly, by a model that never saw the day's year."""
