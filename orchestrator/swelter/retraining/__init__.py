"""Moving a study's years forward, and judging the challenger that results against the champion."""
