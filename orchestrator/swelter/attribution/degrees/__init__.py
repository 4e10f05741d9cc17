"""Each driver's part in the temperature anomaly, from networks that never saw the day's year."""
