"""What drove the hot days at a place: samples, the ensemble, skill, shares and verdicts."""
