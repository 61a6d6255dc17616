"""`tune` on recorded probabilities: python -m benchmarks.tuning SAMPLES.jsonl...

One row of each group is the population, and each trial draws its questions from that. A trial
designs and tests as `tune` does, on arrays, and the population then shows what the certificate is
worth. A model's price is its billions of parameters.
"""

import json
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.fits import scored_run
from cusp_agents import open_run
from cusp_agents.calibration.betting import certify_threshold, share_of_try
from cusp_agents.calibration.examples import Examples, read_opinions
from cusp_agents.calibration.shares import Share
from cusp_agents.consensus.fitted import Indices
from cusp_agents.metrics.ranking import Floats
from cusp_agents.scenario.fit import Fit, Stage
from cusp_agents.tuning.policies import Design, outcomes
from cusp_agents.tuning.split import design_size
from cusp_agents.tuning.trials import in_fixed_order

DELTA = 0.1 * share_of_try(1)
UNLABELLED = 500
TRIALS, PRICED_TRIALS = 150, 30
SIZES = {"Monkey": 9.8, "Qwen-VL": 9.6, "cogagent": 18.0, "cogvlm": 17.0}  # not in their names


class Result(NamedTuple):
    """What a trial's policy does on the whole population."""

    coverage: float
    is_false: bool
    price: float


Method = Callable[[Design, Examples, Indices, float], Result]


def size_of(model: str) -> float:
    """Read a model's billions of parameters from its name."""
    known = (size for family, size in SIZES.items() if model.startswith(family))
    return next(known, None) or float(re.findall(r"([\d.]+)[bB]", model)[0])


def judge(
    doubts: Floats, wrong: Floats, threshold: float | None, risk: float, price: float
) -> Result:
    """Measure a threshold on the population. No certificate is no coverage."""
    if threshold is None:
        return Result(0.0, False, price)
    accepted = doubts <= threshold
    return Result(accepted.mean(), wrong[accepted].mean() > risk, price)


def sweep(fit: Fit, population: Examples, test: Indices, risk: float) -> Result:
    """Certify one policy's most lenient threshold."""
    doubts, wrong, price = outcomes(fit, population)
    threshold = certify_threshold(doubts[test], wrong[test], risk, DELTA)
    return judge(doubts, wrong, threshold, risk, price)


def by_default(design: Design, population: Examples, test: Indices, risk: float) -> Result:
    """Do what `tune` does without a goal."""
    return sweep(design.best_value(), population, test, risk)


def within(cost: float) -> Method:
    """Do what `tune --cost` does."""
    return lambda design, *others: sweep(design.within(cost), *others)


def covering(coverage: float) -> Method:
    """Do what `tune --coverage` does."""

    def method(design: Design, population: Examples, test: Indices, risk: float) -> Result:
        family = design.family()[::-1]
        doubts, wrong, prices = map(
            np.array, zip(*(outcomes(f, population) for f in family), strict=True)
        )
        thresholds = [design.threshold(fit, coverage) for fit in family]
        best = in_fixed_order(doubts.T[test], wrong.T[test], thresholds, risk, DELTA).best
        if best is None:
            return Result(0.0, False, np.nan)
        return judge(doubts[best], wrong[best], thresholds[best], risk, prices[best])

    return method


def _draw(population: Examples, rows: Indices) -> Examples:
    drawn, numbers = population[rows], np.arange(len(rows))
    return replace(drawn, groups=numbers, support=replace(drawn.support, items=numbers))


def _print(label: str, results: list[Result]) -> None:
    coverages, false, prices = np.array(results).T
    margin = 1.96 * coverages.std() / np.sqrt(len(results))
    share = Share.of(int(false.sum()), len(results))
    price = prices[coverages > 0].mean() if coverages.any() else np.nan
    print(
        f"| {label} | {100 * coverages.mean():.0f} ± {100 * margin:.0f} | {price:.1f} | "
        f"{(coverages > 0).mean():.0%} | {share.count} of {share.total}, up to {share.high:.1%} |",
        flush=True,
    )


def trials(
    label: str,
    population: Examples,
    methods: dict[str, Method],
    labels: int,
    risk: float,
    count: int,
) -> None:
    """Print each method's coverage, price, certificates and false ones. They share each design."""
    random, chosen = np.random.default_rng(0), design_size(labels, len(population.support.members))
    results: dict[str, list[Result]] = {name: [] for name in methods}
    for _ in range(count):
        rows = random.integers(len(population), size=chosen + UNLABELLED)
        design = Design(_draw(population, rows), np.arange(len(rows)) < chosen)
        test = random.integers(len(population), size=labels - chosen)
        for name, method in methods.items():
            results[name].append(method(design, population, test, risk))
    for name, own in results.items():
        _print(f"{label}, {labels} at {risk:.0%}: {name}", own)


def _keep(data: Examples, members: Indices) -> Examples:
    names = [data.support.members[member] for member in members]
    support = replace(data.support, members=names, direct=data.support.direct[:, members])
    return replace(data, support=support, prices=data.prices[:, members])


def _surest_wrong(data: Examples) -> Examples:
    """Make every answer wrong on the 15% of the questions on which the members are surest."""
    everyone = Fit(stages=[Stage(weights=dict.fromkeys(data.support.members, 0.3))])
    doubts, _, _ = outcomes(everyone, data)
    surest = doubts <= np.quantile(doubts, 0.15)
    return replace(data, right=np.where(surest[:, None], np.roll(data.right, 1, 1), data.right))


def report(population: Examples) -> None:
    """Print the false certificates with three models, and the prices with all of them."""
    alone = [Fit(stages=[Stage(weights={name: 1.0})]) for name in population.support.members]
    ranked = np.argsort([outcomes(fit, population)[1].mean() for fit in alone])
    three, methods = _keep(population, ranked[:3]), {"default": by_default, "50%": covering(0.5)}
    trials("three", three, methods, 100, 0.1, TRIALS)
    trials("three", three, methods, 200, 0.05, TRIALS)
    trials("surest wrong", _surest_wrong(three), methods, 100, 0.3, TRIALS // 3)

    random, best = np.random.default_rng(0), alone[ranked[0]]
    half = population.prices[0, ranked[0]] / 2
    knowing = Design(population, np.ones(len(population), np.bool_)).within(half)
    for label, fit in (("the best model", best), ("half its price, designed on all", knowing)):
        tests = random.integers(len(population), size=(TRIALS, 300))
        _print(f"{label}, 300 at 10%", [sweep(fit, population, test, 0.1) for test in tests])
    trials("all", population, {"half the price": within(half)}, 300, 0.1, PRICED_TRIALS)


def read_population(path: Path, folder: Path) -> Examples:
    """Score the first row of each group, with prices."""
    rows: dict[str, str] = {}
    for row in map(json.loads, path.read_text().splitlines()):
        costs = {model: size_of(model) for model in row["samples"]}
        rows.setdefault(row["group"], json.dumps(row | {"cost": costs}))
    return Examples.of(read_opinions(open_run(scored_run([*rows.values()], folder))))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(f"## {Path(name).stem}")
        with TemporaryDirectory() as scratch:
            report(read_population(Path(name), Path(scratch, "run")))
