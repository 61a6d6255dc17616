"""What is learnt from a labelled run: fits, gates and answer sets, and the watch over a gate.

`docs/fit.md` and `docs/gate.md` describe the methods.
"""
