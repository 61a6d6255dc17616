"""Fits and answer sets on recorded probabilities: python -m benchmarks.fits SAMPLES.jsonl...

The sets are calibrated and tried on a third of the groups, under a fit of the other two thirds.
"""

import asyncio
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from cusp_agents import Fit, calibrate_sets, fit, open_run
from cusp_agents.calibration.fits import Quality
from cusp_agents.evaluation.formats import cell_parts
from cusp_agents.scoring import SamplesFile, ScoreSettings, score_samples
from cusp_agents.support.seeds import fingerprint

WAYS: dict[str, tuple[int | None, float | None]] = {
    "weights": (None, None),
    "--size 3": (3, None),
    "--calls 2.5": (None, 2.5),
}


def scored_run(lines: list[str], folder: Path, fitted: Fit | None = None) -> Path:
    """Keep a run of `cusp score` on these lines in `folder`."""
    (file := folder.with_suffix(".jsonl")).write_text("\n".join(lines))

    async def score() -> None:
        async for _ in score_samples(SamplesFile(file, ScoreSettings(fit=fitted)), folder):
            pass

    asyncio.run(score())
    return folder


def _row(label: str, quality: Quality, calls: float, gain: bool) -> None:
    cells = [
        cell_parts(cell, "difference" if gain else "score")
        for cell in (quality.accuracy, quality.auroc, quality.auarc)
    ]
    print(f"| {label} | {' | '.join(' '.join(cell) for cell in cells)} | {calls:.3g} |", flush=True)


def report(path: Path, folder: Path) -> None:
    """Print the best member's accuracy, AUROC, AUARC and calls, each way's gains, and the sets."""
    lines = path.read_text().splitlines()
    print(f"## {path.stem}")
    run = open_run(scored_run(lines, folder / "all"))
    for number, (label, (size, calls)) in enumerate(WAYS.items()):
        best, uniform, own = fit(run, size=size, calls=calls).expected.values()
        if not number:
            _row("best member", best, best.calls, gain=False)
            _row("uniform pool", uniform.gain, uniform.calls, gain=True)
        _row(label, own.gain, own.calls, gain=True)
    parts: tuple[list[str], list[str]] = [], []
    for line in lines:
        parts[int(fingerprint(json.loads(line)["group"]), 16) % 3 == 0].append(line)
    fitted = fit(scored_run(parts[0], folder / "fitting")).fit
    sets = calibrate_sets(scored_run(parts[1], folder / "rest", fitted))
    print(f"Sets on {sets.sets.groups} groups: team {sets.team}; best member {sets.best_member}")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with TemporaryDirectory() as scratch:
            report(Path(name), Path(scratch))
