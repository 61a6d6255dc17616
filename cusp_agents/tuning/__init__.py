"""`tune`: the cheapest policy that a run's labels can certify. See `docs/fit.md`."""
