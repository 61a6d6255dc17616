"""Draws and verdicts that runs share. A run's journal is the record; the cache is disposable."""
