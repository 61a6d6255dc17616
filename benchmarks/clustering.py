"""Clustering a run's real samples: against uqlm, and what each saving of `fast` costs in quality.

    python -m benchmarks.clustering RUN ["the paper's rule" VARIANT ...]

It takes the first 30 free-form rounds. Every side has the same NLI model and the same samples,
and starts each round with no memory.
"""

import asyncio
import sys
import time
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from scipy.stats import bootstrap, spearmanr

from benchmarks.measuring import share, skip_uqlm_inits, timed
from cusp_agents import Scenario, load_scenario, open_run
from cusp_agents.consensus import Policy, form_round
from cusp_agents.consensus.rounds import is_settled, wave_sizes
from cusp_agents.judges import create_judge, wrap_judge
from cusp_agents.judges.local import DEFAULT_MODEL, as_sentence
from cusp_agents.records import Round

ROUNDS = 30


def peer() -> Any:
    """uqlm's clusterer, on our NLI model."""
    skip_uqlm_inits("nli", "utils")
    from uqlm.nli.cluster import SemanticClusterer
    from uqlm.nli.nli import NLI

    nli = NLI(device="cpu", nli_model_name=DEFAULT_MODEL)
    nli.label_mapping = [nli.model.config.id2label[index] for index in range(3)]
    return SemanticClusterer(nli)


async def replayed(old: Round, scenario: Scenario) -> tuple[Round, float]:
    """The round under `scenario`, from the same draws, and the seconds that it took."""
    judge = create_judge(scenario.judge)
    await judge.entails([("It is red.", "It is so red.")])
    memory, started = wrap_judge(judge), time.perf_counter()
    for size in wave_sizes(scenario, scenario.plan.at(0)):
        drawn = [o.model_copy(update={"samples": o.samples[:size]}) for o in old.opinions]
        new = await form_round(drawn, judge=memory, policy=Policy.of(scenario))
        if is_settled(new):
            break
    return new, time.perf_counter() - started


def _class_of(round_: Round, claim: str | None) -> int | None:
    samples = (sample for opinion in round_.opinions for sample in opinion.samples)
    return next(sample.class_index for sample in samples if sample.claim == claim)


def _with_interval(statistic: Any, *columns: list[float]) -> str:
    random = np.random.default_rng(0)
    found = bootstrap(
        columns, statistic, paired=True, n_resamples=1000, method="percentile", rng=random
    )
    low, high = found.confidence_interval
    return f"{statistic(*columns):.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    every = (round_ for trace in open_run(sys.argv[1]) for round_ in trace.rounds)
    rounds = [*islice((r for r in every if r.scores and not r.multiple_choice), ROUNDS)]
    fast, clusterer, theirs = load_scenario("fast"), peer(), []
    variants = {
        "the paper's rule": load_scenario("demo"),
        "representatives": load_scenario("demo", {"judge.compare": "representatives"}),
        "prefilter": load_scenario("demo", {"judge.prefilter": fast.judge.prefilter}),
        "int8 judge": load_scenario("demo", {"judge.options.precision": "int8"}),
        "waves": load_scenario("demo", {"waves": fast.waves}),
        "fast, all 30 samples": load_scenario("fast", {"waves": []}),
        "fast": fast,
    }
    variants = {name: variants[name] for name in sys.argv[2:] or variants}
    results: dict[str, list[tuple[Round, float]]] = {name: [] for name in variants}
    clusterer.cluster_responses(["It is red.", "It is so red."])
    for old in rounds:
        clusterer.nli.probabilities.clear()
        claims = [as_sentence(s.claim) for o in old.opinions for s in o.samples if s.claim]
        theirs.append(timed(partial(clusterer.cluster_responses, claims)))
        for name, scenario in variants.items():
            results[name].append(asyncio.run(replayed(old, scenario)))
    print(f"{len(rounds)} rounds; uqlm takes {np.mean(theirs):.2f} s a round")
    exact = [round_ for round_, _ in results["the paper's rule"]]
    for name, found in results.items():
        news, seconds = [new for new, _ in found], [each for _, each in found]
        pairs = list(zip(exact, news, strict=True))
        same = sum(_class_of(old, new.statement) == old.winner for old, new in pairs)
        before, after = ([r.scores.uncertainty for r in side if r.scores] for side in (exact, news))
        samples = np.mean([sum(len(o.samples) for o in new.opinions) for new in news])
        print(f"{name}: {np.mean(seconds):.2f} s and {samples:.1f} samples a round")
        print(
            f"  uqlm / ours {_with_interval(lambda a, b: np.sum(a) / np.sum(b), theirs, seconds)}"
        )
        print(f"  same winning class {share(same, len(pairs))}")
        print(
            "  rank correlation of U",
            _with_interval(lambda a, b: spearmanr(a, b)[0], before, after),
        )


if __name__ == "__main__":
    main()
