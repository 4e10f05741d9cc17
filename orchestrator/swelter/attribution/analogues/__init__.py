"""Smooth patterns and analogues of the flow round a place: `flow-analogues`, and grids."""
