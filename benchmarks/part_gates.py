"""Gates on fields and on claims: how often they certify, what they keep, and how often they err.

    python -m benchmarks.part_gates cards DATA_DIR    four cheap models, from 100 labelled cards
    python -m benchmarks.part_gates coco DATA_DIR     LLaVA's descriptions, against eight others
    python -m benchmarks.part_gates simulated         shared misreadings, and kinds at the risk

A trial of "split" calibrates on some documents and measures on the others, whose errors pass the
risk by chance too. A trial of "resampled" draws with replacement, so all documents are its truth.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cusp_agents import Run, check, open_run
from cusp_agents.calibration.betting import Indices, share_of_try
from cusp_agents.calibration.documents import sample_of
from cusp_agents.calibration.part_bounds import PartBounds, PartSample, certify_parts
from cusp_agents.calibration.scores import GateScores
from cusp_agents.calibration.shares import Share
from cusp_agents.cli.calibrate import share_text
from cusp_agents.evaluation import label

TRIALS = 200
DELTA = 0.1 * share_of_try(1)  # what `calibrate` tests at, by default
CHEAP = (  # the team of `cusp fit --cost 0.002`
    "gemini-2.5-flash-preview-09-2025",
    "llama-4-maverick",
    "gemini-2.0-flash-lite",
    "qwen3-vl-30b-a3b-instruct",
)
WRITER = "llava-1.5"


def taken(sample: PartSample, documents: Indices) -> PartSample:
    """Take these documents in this order, with any repeats."""
    parts = [np.flatnonzero(sample.document == each) for each in documents]
    rows, numbers = np.concatenate(parts), np.repeat(np.arange(len(parts)), [*map(len, parts)])
    own = sample.kind[rows], sample.scores[rows], sample.wrong[rows]
    return PartSample(numbers, *own, sample.whole_wrong[documents])


def is_false(bounds: PartBounds, sample: PartSample, risk: float) -> bool:
    """Tell whether what passes is over the risk: by part, by a document's share, or as a whole."""
    passing = bounds.accepts(sample) & ~np.isnan(sample.wrong)
    counts, errors = sample.count(passing), sample.count(passing & (sample.wrong > 0))
    shares, whole = errors[counts > 0] / counts[counts > 0], bounds.accepts_whole(sample)
    return bool(
        errors.sum() > risk * counts.sum()
        or shares.sum() > risk * len(shares)
        or np.nansum(sample.whole_wrong[whole]) > risk * whole.sum()
    )


def often(flags: Sequence[bool]) -> str:
    """Write how many trials something happened in."""
    return share_text(Share.of(sum(flags), len(flags)))


def mean(values: Sequence[float]) -> str:
    """Write a mean over trials, with the 95% interval that their number leaves."""
    return f"{np.mean(values):.1%} ± {1.96 * np.std(values) / np.sqrt(len(values)):.1%}"


def trials(everything: PartSample, size: int, risk: float) -> None:
    """Calibrate on `size` documents again and again. No certificate counts as keeping nothing."""
    chance, labelled = np.random.default_rng(0), ~np.isnan(everything.wrong)
    print(
        f"{len(everything)} documents, {labelled.sum():,} labelled parts, "
        f"{np.nanmean(everything.wrong):.1%} wrong; {size} calibrate at {risk:.0%}"
    )
    for design in ("split", "resampled"):
        certified, false, covered, kept, errors = [], [], [], [], []
        for _ in range(TRIALS):
            own = chance.choice(len(everything), size, replace=design == "resampled")
            rest = np.setdiff1d(np.arange(len(everything)), own)
            test = taken(everything, rest) if design == "split" else everything
            bounds = certify_parts(taken(everything, own), risk, DELTA)
            passing = bounds.accepts(test)
            certified.append(bool(bounds.thresholds))
            false.append(is_false(bounds, test, risk))
            covered.append(passing.mean())
            kept.append(passing[test.wrong == 0].mean())
            if bounds.thresholds:
                errors.append(float(np.nanmean(test.wrong[passing])))
        print(f"  {design}: certified {often(certified)}; over the risk {often(false)}")
        print(f"    coverage {mean(covered)}; right parts kept {mean(kept)}; errors {mean(errors)}")


def cusp(*words: object) -> None:
    """Run a command."""
    command = [sys.executable, "-m", "cusp_agents", *map(str, words)]
    subprocess.run(command, check=True, capture_output=True)


def scored(rows: Sequence[dict[str, Any]], out: Path, *flags: object) -> Run:
    """Make a run of `cusp score`."""
    (file := out.with_suffix(".jsonl")).write_text("\n".join(map(json.dumps, rows)))
    cusp("score", file, *flags, "--out", out)
    return open_run(out)


def parts_of(run: Run | Path) -> PartSample:
    """Read a run as `calibrate` does."""
    read = GateScores.read(run)
    return sample_of(read.table, read.independent(), read.signals[:, 0, 0])


def read_rows(path: Path) -> list[dict[str, Any]]:
    """Read a file of JSON lines."""
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def cards(data: Path, folder: Path) -> None:
    """Gate four cheap models: their uniform pool, and each half under a fit on the other."""
    rows = read_rows(data / "documents/cards.jsonl")
    for row in rows:
        row |= {key: {name: row[key][name] for name in CHEAP} for key in ("samples", "cost")}
    schema = "--schema", data / "documents/cards.schema.json"
    trials(parts_of(scored(rows, folder / "uniform", *schema)), 100, 0.05)
    halves = []
    for half in (0, 1):
        cusp("fit", (fitting := scored(rows[half::2], folder / f"fitting{half}", *schema)).path)
        fit = "--fit", fitting.path / "fit.json"
        halves.append(parts_of(scored(rows[1 - half :: 2], folder / f"test{half}", *schema, *fit)))
    halves[1] = replace(halves[1], document=halves[1].document + len(halves[0]))
    trials(PartSample(*map(np.concatenate, zip(*map(astuple, halves), strict=True))), 100, 0.05)


def object_labels(row: dict[str, Any]) -> Iterator[dict[str, object]]:
    """Label each claim that names one of the objects which the data lists for its sentence."""
    reply = row["reply"]
    starts = [0, *(gap.end() for gap in re.finditer(r"(?<=[.!?])\s+", reply)), len(reply)]
    for number, claim in enumerate(check(reply, samples=row["samples"]).claims):
        wrong = [
            each["wrong"]
            for each in row["claims"][WRITER][0]
            if starts[each["sentence"]] <= claim.start < starts[each["sentence"] + 1]
            if each["claim"] and re.search(rf"(?i)\b{each['claim'].split()[-1]}", claim.text)
        ]
        if wrong:
            yield {"id": row["id"], "field": f"claims[{number}]", "answer": not any(wrong)}


def coco(data: Path, folder: Path) -> None:
    """Gate the claims that name an object, which are the only ones with labels."""
    rows = read_rows(data / "claims/coco.jsonl")
    for row in rows:
        row["reply"], *row["samples"][WRITER] = row["samples"][WRITER]
        row["group"] = row["id"]
    run = scored(rows, folder / "run", "--claims")
    label(run, [each for row in rows for each in object_labels(row)])
    sample = parts_of(run.path)
    trials(sample, len(sample) // 2, 0.1)


def simulated(
    chance: np.random.Generator, size: int, rates: Sequence[float], together: float = 0
) -> PartSample:
    """Make documents on which all members agree, with a kind of field for each rate of errors.

    Args:
        together: The share of the documents whose fields fail together.
    """
    draws = chance.random((size, len(rates)))
    draws = np.where(chance.random((size, 1)) < together, draws[:, :1], draws)
    wrong, kinds = (draws < rates).astype(np.float64), [f"field{n}" for n in range(len(rates))]
    document = np.repeat(np.arange(size), len(rates))
    scores = np.zeros(wrong.size)
    return PartSample(document, np.tile(kinds, size), scores, wrong.ravel(), wrong.max(1))


def simulations() -> None:
    """Misread one field of six, or put all of twelve just over the risk of 5%."""
    chance = np.random.default_rng(0)
    for rate, size in [(0.5, 100), (0.5, 300), (0.12, 150), (0.12, 300), (0.005, 300)]:
        samples = (simulated(chance, size, [rate, *[0.005] * 5]) for _ in range(TRIALS))
        found = [certify_parts(each, 0.05, DELTA) for each in samples]
        print(f"One field wrong in {rate:.1%} of {size} documents, five others in 0.5%")
        print(f"  it passes: {often(['field0' in each.thresholds for each in found])}")
        print(f"  others pass: {often(['field1' in each.thresholds for each in found])}")
        print(f"  documents pass: {often([each.whole_threshold is not None for each in found])}")
    for size, together in [(100, 0), (100, 1), (1000, 0), (1000, 0.3), (1000, 1)]:
        samples = (simulated(chance, size, [0.051] * 12, together) for _ in range(TRIALS))
        false = [bool(certify_parts(each, 0.05, DELTA).thresholds) for each in samples]
        print(f"All at 5.1%, {size} documents, {together:.0%} failing together: {often(false)}")


def main() -> None:
    """Run the study that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["cards", "coco", "simulated"])
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    given = parser.parse_args()
    if given.study == "simulated":
        simulations()
        return
    with TemporaryDirectory() as folder:
        (cards if given.study == "cards" else coco)(given.data, Path(folder))


if __name__ == "__main__":
    main()
