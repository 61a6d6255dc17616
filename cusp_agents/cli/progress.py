"""Showing a run as it goes, on standard error: its rounds, how far it is, and the time left."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from cusp_agents.cli.output import console, plain
from cusp_agents.records import Trace
from cusp_agents.runner import Observer
from cusp_agents.support.text import one_line
from cusp_agents.viewer.terminal import render_answer, render_question, render_round

_LOG_EVERY = 10.0  # seconds between lines, where there is no terminal for a bar


class Display(Observer):
    """A bar in a terminal, and an occasional line in a log."""

    def __init__(self) -> None:
        self._errors = console(stderr=True)
        self._bar = Progress(
            SpinnerColumn(),
            BarColumn(24),
            TextColumn("{task.description}", markup=False),
            console=self._errors,
            transient=True,
            redirect_stdout=False,
            disable=not self._errors.is_terminal,
        )
        self._total = self._done = self._before = 0
        self._began = self._logged = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _status(self) -> str:
        status = f"{self._done:,} of {self._total:,} done"
        if self._before < self._done < self._total:
            pace = (time.monotonic() - self._began) / (self._done - self._before)
            status += f", about {timedelta(seconds=round(pace * (self._total - self._done)))} left"
        return status

    def note(self, message: str) -> None:
        self._errors.print(plain(f"note: {one_line(message)}"), soft_wrap=True)

    def started(self, total: int, done: int) -> None:
        self._total, self._done, self._before = total, done, done
        self._began = time.monotonic()
        if done:
            self.note(f"{done:,} of {total:,} questions are finished already")
        self._task = self._bar.add_task(self._status(), total=total, completed=done)
        self._bar.start()  # only now: until here, downloads have the terminal

    def finished(self, trace: Trace) -> None:
        self._done += 1
        self._bar.update(self._task, completed=self._done, description=self._status())
        if trace.error:
            line = one_line(f"question {trace.question.id} failed: {trace.error}")
            self._errors.print(plain(line), soft_wrap=True)
        if self._bar.disable and time.monotonic() - self._logged >= _LOG_EVERY and self._total > 1:
            self._logged = time.monotonic()
            self._errors.print(self._status())


class Watching(Display):
    """Also prints each round as soon as it and its probe are there."""

    def __init__(self, out: Console | None = None, *, probes: bool = True) -> None:
        super().__init__()
        self._out = out
        self._probes = probes
        self._shown: dict[str, int] = {}  # by question, how many rounds

    def _print(self, *parts: RenderableType) -> None:
        if self._out is None:
            self._errors.print(*parts, "", sep="\n")
            return
        self._bar.live.stop()
        self._out.print(*parts, "", sep="\n")
        self._bar.start()

    def _catch_up(self, trace: Trace, *, finished: bool) -> None:
        question = trace.question
        if question.id not in self._shown and (finished or trace.caption or trace.rounds):
            self._shown[question.id] = 0
            self._print(render_question(question, trace.caption))
        for round_ in trace.rounds[self._shown.get(question.id, 0) :]:
            due = self._probes and trace.plan and trace.plan.at(round_.step or 0).probe
            examined = trace.plan and trace.plan.at((round_.step or 0) + 1).is_examination
            is_open = round_.probe is None if due else examined and not round_.examinations
            if is_open and not finished:
                break
            self._print(render_round(round_, question))
            self._shown[question.id] += 1

    def advanced(self, trace: Trace) -> None:
        if not self._shown or trace.question.id in self._shown:  # one question at a time
            self._catch_up(trace, finished=False)

    def finished(self, trace: Trace) -> None:
        self._catch_up(trace, finished=True)
        self._print(render_answer(trace))
        del self._shown[trace.question.id]
        super().finished(trace)
