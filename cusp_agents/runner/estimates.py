"""`estimate`: what a run will take, from a trial of a few questions that stay in the run."""

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from cusp_agents.datasets import Dataset, Item
from cusp_agents.datasets.loading import Data, dataset_of
from cusp_agents.errors import InputError
from cusp_agents.graph.team import Builder, Overrides, TeamSource
from cusp_agents.records import Event, Record, Trace
from cusp_agents.runner.api import as_team
from cusp_agents.runner.jobs import DatasetPass, Queue, RunJob, check_counts, folder_of
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.solving import Sink, Solver, Work
from cusp_agents.store.bills import Bill
from cusp_agents.support.sync import run_sync

_FEW = 5  # questions in a trial after the first, unless more are in flight at once
_MOST_AT_ONCE = 32


class Forecast(Record):
    """An amount that is `spent` so far, and what is still `to_come`, with a 95% interval."""

    spent: float
    to_come: float
    low: float | None = None
    high: float | None = None

    @property
    def total(self) -> float:
        """What the finished run will have spent."""
        return self.spent + self.to_come


class RunEstimate(Record):
    """What a run will take.

    Attributes:
        amounts: "calls", "draws", "verdicts", "input_tokens", "cached_tokens", "output_tokens",
            "seconds" and, if a model has a price, "cost". Of "seconds", only the trial's count as
            spent.
    """

    run: str
    tried: int  # questions in the trial
    remaining: int
    amounts: dict[str, Forecast]
    notes: list[str] = []


def _size(item: Item) -> tuple[int, int]:
    question = item.question
    return len(item.images), sum(map(len, [question.text, question.hint, *question.choices]))


class _Spread:
    """Chooses questions at even steps from the smallest to the largest, by images and then text."""

    def __init__(self, dataset: Dataset, count: int) -> None:
        self.remaining = self.chosen = 0
        self._dataset, self._count = dataset, count

    def __call__(self, pending: Queue) -> Queue:
        sizes = ((*_size(item), position) for position, item in pending if not item.error)
        ranked = np.sort(np.fromiter(sizes, dtype="i8,i8,i8"))["f2"]
        self.chosen = count = min(self._count, len(ranked))
        self.remaining = len(ranked) - count
        places = {int(ranked[(2 * step + 1) * len(ranked) // (2 * count)]) for step in range(count)}
        return (pair for pair in enumerate(self._dataset) if pair[0] in places)


@dataclass
class _Tried:
    events: list[Event]
    began: float
    ended: float


class _Timed:
    """Works on the first question alone, so that loading a model is no part of the pace."""

    def __init__(self, solver: Solver) -> None:
        self.capacity = solver.capacity
        self.tried: list[_Tried] = []
        self._solver, self._begun, self._warm = solver, False, asyncio.Event()

    async def solve(self, work: Work, sink: Sink | None) -> Trace:
        if self._begun:
            await self._warm.wait()
        self._begun, began, events = True, time.perf_counter(), list(work.past)

        def kept(event: Event) -> None:
            events.append(event)
            if sink:
                sink(event)

        trace = await self._solver.solve(work, kept)
        self.tried.append(_Tried(events, began, time.perf_counter()))
        self._warm.set()
        return trace

    def paces(self) -> list[float]:
        """Return each question's share of the time from the first one's end to the last one's.

        The slots that stand idle as a trial ends count half: a longer run would fill them, and
        gain all of their time on a server with room, but none on one that is busy.
        """
        timed = self.tried[1:] or self.tried
        if not timed:
            return []
        wall = timed[-1].ended - (self.tried[0].ended if self.tried[1:] else timed[0].began)
        wall -= fmean(timed[-1].ended - each.ended for each in timed[-self.capacity :]) / 2
        own = [each.ended - each.began for each in timed]
        return [wall * seconds / sum(own) for seconds in own]


class _Quiet(Observer):
    """Shows the trial's progress, and not that of the whole run."""

    def __init__(self, observer: Observer, spread: _Spread) -> None:
        self._observer, self._spread = observer, spread

    def note(self, message: str) -> None:
        self._observer.note(message)

    def started(self, total: int, done: int) -> None:
        self._observer.started(self._spread.chosen, 0)

    def finished(self, trace: Trace) -> None:
        self._observer.finished(trace)


def _forecast(spent: float, each: Sequence[float], remaining: int) -> Forecast:
    """Forecast the sum over `remaining` questions like those tried, with Student's interval."""
    from scipy.special import stdtrit

    to_come = remaining * fmean(each) if each else 0.0
    if len(each) < 2 or not remaining:
        return Forecast(spent=spent, to_come=to_come)
    spread = stdev(each) * math.sqrt(remaining**2 / len(each) + remaining)
    margin = float(stdtrit(len(each) - 1, 0.975)) * spread
    return Forecast(
        spent=spent, to_come=to_come, low=max(0, to_come - margin), high=to_come + margin
    )


def _notes(job: RunJob, timed: _Timed, spent: Bill) -> Iterator[str]:
    if job.unpriced:
        yield f"The cost of {', '.join(job.unpriced)} is unknown: set input_price and output_price"
    if spent.spent.draws and not (spent.spent.input_tokens or spent.spent.output_tokens):
        yield "No model said how many tokens it used"
    if 0 < len(timed.tried) <= timed.capacity:
        yield (
            f"The time is at the trial's pace, and the run keeps more questions in flight: "
            f"--trial {timed.capacity + 1} measures that"
        )


async def estimate_job(job: RunJob, trial: int | None, observer: Observer) -> RunEstimate:
    """Try `trial` of the questions that the run lacks, and scale them up to the rest."""
    if trial is not None and trial < 1:
        raise InputError("a trial needs at least 1 question")
    async with job.start(observer) as (job, solver):
        at_once = min(solver.capacity, _MOST_AT_ONCE)
        spread = _Spread(job.dataset, trial or 1 + at_once * math.ceil(_FEW / at_once))
        timed = _Timed(solver)
        stored = await DatasetPass(job, solver, _Quiet(observer, spread), timed.solve).record(
            spread
        )
    team = job.team
    bill = Bill.of(stored.all_events(), team.prices)
    each = [Bill.of(tried.events, team.prices).as_dict()["spent"] for tried in timed.tried]
    amounts = {
        name: _forecast(spent or 0, [own.get(name) or 0 for own in each], spread.remaining)
        for name, spent in bill.as_dict()["spent"].items()
        if name != "cost" or team.prices
    }
    took = timed.tried[-1].ended - timed.tried[0].began if timed.tried else 0.0
    amounts["seconds"] = _forecast(took, timed.paces(), spread.remaining)
    if spread.remaining and not timed.tried:
        cause = next((summary.error for summary in stored.scan() if summary.error), "")
        raise InputError(f"no question of the trial could be asked: {cause}")
    return RunEstimate(
        run=str(stored.path),
        tried=len(timed.tried),
        remaining=spread.remaining,
        amounts=amounts,
        notes=list(_notes(job, timed, bill)) if spread.remaining else [],
    )


def estimate(
    scenario: TeamSource,
    *,
    data: Data | Dataset | None = None,
    limit: int | None = None,
    out: str | Path | None = None,
    overrides: Overrides = None,
    trial: int | None = None,
    ray: str | None = None,
    workers: int | None = None,
    observer: Observer | None = None,
    graph: Builder | None = None,
) -> RunEstimate:
    """Say what `run` will take with the same arguments. The trial's questions stay in that run.

    Args:
        trial: How many questions to try; by default 6, or more where more are in flight at once.
    """
    check_counts(limit, workers)
    team = as_team(scenario, overrides, graph)
    dataset = dataset_of(data, team.scenario.data, limit)
    job = RunJob(team, dataset, folder_of(team.scenario.name, out), ray=ray, workers=workers)
    return run_sync(estimate_job(job, trial, observer or Observer()))
