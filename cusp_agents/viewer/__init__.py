"""Showing runs and traces: in a terminal, a browser, a notebook or a spreadsheet."""
