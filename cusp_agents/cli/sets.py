"""`cusp calibrate --sets`: answer sets with a guarantee of coverage."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from cusp_agents.cli.output import note, print_json

if TYPE_CHECKING:
    from cusp_agents.calibration.conformal import SetsCalibration


def report_sets(run: Path, risk: float, seed: int, path: Path, as_json: bool) -> None:
    """Calibrate, write the file, and say what to expect."""
    from cusp_agents.calibration.conformal import calibrate_sets

    found = calibrate_sets(run, risk, seed=seed)
    found.sets.save(path)
    if as_json:
        print_json(found.model_dump(mode="json") | {"file": str(path)})
    else:
        print("\n".join(_lines(found)))
        note("--json lists the set of each question")
    note(f"wrote {path}; score and ask use it with --sets {shlex.quote(str(path))}")


def _lines(found: "SetsCalibration") -> Iterator[str]:
    from cusp_agents.calibration.conformal import SPLITS

    sets = found.sets
    yield f"{found.questions:,} labelled questions in {sets.groups:,} independent groups"
    if found.seen:
        yield f"{found.seen:,} questions are left out, as the run's fit was fitted on them."
    yield f"Keep the likeliest option, and each with a probability from {sets.threshold:.4g}."
    least = f"{100 * (1 - sets.risk):g}%"
    yield f"On questions like these, a set holds the right option at least {least} of the time."
    yield f"Means over {SPLITS} random splits into halves:"
    for label, figures in (("The team", found.team), ("Its best member", found.best_member)):
        if figures:
            yield f"  {label:17}coverage {figures.coverage:.1%}, {figures.size:.2f} options a set"
