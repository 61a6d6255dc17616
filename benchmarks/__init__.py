"""Measurements behind the figures in `docs/`. Each module says how to run it."""
