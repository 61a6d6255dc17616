"""Embedded trajectories and static samples against the method written plainly.

    python -m benchmarks.speed SCIENCEQA_DIR [--questions 3]

Each side runs in a process of its own, for its peak memory, and is timed with its models loaded.
The baseline takes several minutes a question on two cores.
"""

import argparse
import asyncio
import multiprocessing
import resource
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from benchmarks.measuring import MAXRSS_PER_MB, spread, timed
from cusp_agents import Team, load_scenario
from cusp_agents.backends.images import Image, prepare_image
from cusp_agents.datasets import load_dataset
from cusp_agents.judges.nli import DEFAULT_MODEL
from cusp_agents.records import Question, Trace
from cusp_agents.runner.solving import LocalSolver, Work
from cusp_agents.scenario import DataSpec
from cusp_agents.scenario.prompts import Prompts

STATIC_QUESTIONS = 6
STATIC_MODEL = "500m"
Asked = list[tuple[Question, Image]]


@dataclass
class Side:
    """Seconds for each question by kind of work, what each stage spent, and the peak memory."""

    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    stages: dict[str, dict[str, Counter[str]]] = field(default_factory=dict)
    megabytes: float = 0.0


def _solve(solver: LocalSolver, question: Question, image: Image) -> Trace:
    work = Work(question.model_copy(update={"images": [image.sha256]}), (image,))
    return asyncio.run(solver.solve(work, None))


def ours(warm_up: tuple[Question, Image], trajectories: Asked, static: Asked) -> Side:
    """The scenarios demo and fast, and ten static samples."""
    from cusp_agents.backends.embedded import linear

    side, usual = Side(), linear.PACK_AFTER
    linear.PACK_AFTER = 0  # reach the state of a long run within the warm-up
    for number, name in enumerate(("demo", "fast")):
        # Other options make another engine, so that one scenario finds nothing of the other's.
        tables = ("captioner", "orchestrator", "subagents.*")
        apart = {f"{table}.options.batch_requests": 8 + number for table in tables}
        _solve(LocalSolver(Team(name, overrides=apart | {"rounds": 2})), *warm_up)
        linear.PACK_AFTER = usual
        solver = LocalSolver(Team(name, overrides=apart))
        spent = side.stages[name] = defaultdict(Counter)
        for trace in (_solve(solver, *asked) for asked in trajectories):
            side.seconds[name].append(trace.seconds)
            for role, usage in trace.usage.items():
                spent[role.replace("probe", "answer")].update(
                    calls=usage.draws + usage.verdicts,
                    ms=round(1000 * usage.seconds),
                    tokens_in=usage.input_tokens,
                    tokens_out=usage.output_tokens,
                )
    others = {
        f"subagents.{n}": False for n in load_scenario("scienceqa").subagents if n != STATIC_MODEL
    }
    solver = LocalSolver(
        Team("scienceqa", overrides={**others, "opinions": "sampled", "rotations": False})
    )
    side.seconds["static"] = [_solve(solver, *asked).seconds for asked in [warm_up, *static]][1:]
    return side


def plain(warm_up: tuple[Question, Image], trajectories: Asked, static: Asked) -> Side:
    """The literal trajectory, and one plain static answer."""
    from benchmarks.literal import Literal, load

    side, literal = Side(), Literal(load_scenario("demo"))
    for name in [*(spec.model for spec in literal.scenario.model_specs().values()), DEFAULT_MODEL]:
        load(name)
    spec = literal.scenario.subagents[STATIC_MODEL]
    for question, image in [warm_up, *static]:
        prompt = Prompts().render(
            "static", question=question.text, hint=question.hint, choices=question.choices
        )
        answer = partial(
            literal.generate, "static", spec.model, prompt, image, 0.1, spec.max_tokens
        )
        side.seconds["one answer"].append(timed(answer))
    del side.seconds["one answer"][0], literal.spent["static"]
    side.seconds["literal"] = [timed(partial(literal.trajectory, *each)) for each in trajectories]
    side.stages["literal"] = literal.spent
    return side


def _measured(work: Callable[[], Side]) -> Side:
    side = work()
    side.megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MB
    return side


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="SCIENCEQA_DIR")
    parser.add_argument("--questions", type=int, default=3)
    arguments = parser.parse_args()
    items = load_dataset(
        DataSpec(path=arguments.data), 1 + max(STATIC_QUESTIONS, arguments.questions)
    )
    first, *rest = [(item.question, prepare_image(item.images[0])) for item in items]
    seconds: dict[str, list[float]] = {}
    for work in (ours, plain):
        given = partial(work, first, rest[: arguments.questions], rest[:STATIC_QUESTIONS])
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            side = process.submit(_measured, given).result()
        seconds |= side.seconds
        for name, stages in side.stages.items():
            print(f"{name}: {spread(side.seconds[name], '.1f')} s a trajectory")
            for stage, spent in sorted(stages.items()):
                means = (
                    f"{key} {value / arguments.questions:,.0f}"
                    for key, value in sorted(spent.items())
                )
                print(f"  {stage:13}{', '.join(means)}")
        print(f"peak memory: {side.megabytes:,.0f} MB", flush=True)
    for top, bottom in (("literal", "demo"), ("literal", "fast"), ("static", "one answer")):
        ratios = [a / b for a, b in zip(seconds[top], seconds[bottom], strict=True)]
        print(f"{top} / {bottom}: {spread(ratios)}")


if __name__ == "__main__":
    main()
