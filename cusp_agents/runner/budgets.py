"""Limits on money and time. They stop a run between questions, so nothing paid for is lost."""

import asyncio
import math
import time
from pathlib import Path

from cusp_agents.errors import BudgetSpent, InputError
from cusp_agents.records import Event, Prices, Trace
from cusp_agents.runner.solving import Sink, Solve, Work
from cusp_agents.scenario import Scenario
from cusp_agents.store.bills import Bill, usage_of
from cusp_agents.store.reader import holds_a_run, open_run


class Budget:
    """The money for all that some runs have ever spent, and the time from now on."""

    def __init__(self, cost: float | None = None, seconds: float | None = None) -> None:
        if any(limit is not None and not 0 < limit < math.inf for limit in (cost, seconds)):
            raise InputError("a limit on cost or time must be a number above 0")
        self.cost, self.seconds = cost, seconds
        self.spent: dict[Path, float] = {}  # by run
        self._ends = time.monotonic() + (seconds or math.inf)

    def cover(self, folder: Path, scenario: Scenario) -> None:
        """Count what the run in `folder` has spent already."""
        if self.cost is None or folder in self.spent:
            return
        events = open_run(folder).all_events() if holds_a_run(folder) else ()
        self.spent[folder] = Bill.of(events, scenario.prices).spent.cost or 0.0

    def refusal(self, coming: float) -> str | None:
        """Say why work that will cost so much may not begin; None if it may."""
        spent = sum(self.spent.values())
        if self.cost is not None and (spent >= self.cost or spent + coming > self.cost * 1.000001):
            return (
                f"stopped at the limit on cost, with {spent:,.4f} of {self.cost:g} spent: "
                "the same command with a higher --max-cost goes on"
            )
        if time.monotonic() >= self._ends:
            return f"stopped at the limit on time, {self.seconds:g} s: the same command goes on"
        return None


class BudgetKeeper:
    """Begins a question only if the budget has room for it, and for those in flight.

    A question is expected to cost the mean of those that cost anything. Until there is such
    a one, they go one at a time.
    """

    def __init__(self, solve: Solve, budget: Budget, folder: Path, prices: Prices) -> None:
        self._solve, self._budget, self._folder, self._prices = solve, budget, folder, prices
        self._paid = budget.spent.setdefault(folder, 0.0)
        self._paid_questions = len(open_run(folder)) if self._paid else 0
        self._in_flight: dict[object, float] = {}  # what each question has cost so far
        self._one_finished = asyncio.Event()

    def check_room(self) -> None:
        """Raise `BudgetSpent` if there is no room for another question."""
        if refusal := self._budget.refusal(self._mean):
            raise BudgetSpent(refusal)

    @property
    def _mean(self) -> float:
        return self._paid / self._paid_questions if self._paid_questions else 0.0

    async def _admit(self) -> None:
        while True:
            owed = sum(max(0.0, self._mean - cost) for cost in self._in_flight.values())
            refusal = self._budget.refusal(owed + self._mean)
            if refusal and not self._in_flight:
                raise BudgetSpent(refusal)
            blind = self._budget.cost is not None and self._in_flight and not self._paid_questions
            if not (refusal or blind):
                return
            self._one_finished.clear()
            await self._one_finished.wait()

    async def solve(self, work: Work, sink: Sink | None) -> Trace:
        """Wait for room in the budget, then solve the question and count what it spends."""
        if self._budget.cost is None and self._budget.seconds is None:
            return await self._solve(work, sink)
        await self._admit()
        own = object()
        self._in_flight[own] = 0.0

        def counted(event: Event) -> None:
            if not event.reused:
                cost = usage_of(event, self._prices).cost or 0.0
                self._in_flight[own] += cost
                self._budget.spent[self._folder] += cost
            if sink:
                sink(event)

        try:
            return await self._solve(work, counted)
        finally:
            paid = self._in_flight.pop(own)
            self._paid += paid
            self._paid_questions += bool(paid)
            self._one_finished.set()
