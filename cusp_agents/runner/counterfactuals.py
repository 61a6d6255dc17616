"""Asking a run's team what it would have answered otherwise, where that bears on a cause."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path

from cusp_agents.cache.store import Cache
from cusp_agents.causes import cause_of
from cusp_agents.errors import RunError, ScenarioError
from cusp_agents.graph import Team, build_graph
from cusp_agents.graph.roles import answer_from
from cusp_agents.graph.team import Overrides, TeamSource
from cusp_agents.judges.grading import grade_with_judge
from cusp_agents.plans import Plan, RoundPlan
from cusp_agents.records import Answer, Change, Counterfactual, Trace
from cusp_agents.runner.api import as_team
from cusp_agents.runner.jobs import with_run_defaults
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.solving import LocalSolver, Work, untraced
from cusp_agents.scenario import Scenario, load_scenario
from cusp_agents.store import Run, Summary, as_run
from cusp_agents.store.counterfactuals import StoredCounterfactual, add_counterfactual
from cusp_agents.store.identity import OVERRIDE, RunIdentity
from cusp_agents.store.journal import Journal
from cusp_agents.store.migrations import stored_settings
from cusp_agents.support.secrecy import withheld_option
from cusp_agents.support.sync import gather, run_sync


def _next_change(trace: Trace | None) -> Change | None:
    cause = trace and cause_of(trace)
    return cause.unasked[0] if cause and cause.unasked else None


def _team_of(run: Run, source: TeamSource | None, overrides: Overrides) -> Team:
    """Rebuild the team that made `run`, without its gate."""
    manifest = run.manifest
    if not manifest.is_original:
        raise RunError(f"{run.path} has no team of its own to ask: name a run of `cusp run`")
    then = stored_settings(Scenario, {**manifest.scenario, "gate": None})
    if source is None:
        # A folder from elsewhere must not decide what code runs here.
        if manifest.code or then.graph or any(spec.function for spec in then.subagents.values()):
            raise RunError(f"{run.path} was made with code of its own: name its --scenario")
        if name := withheld_option(load_scenario(then, overrides).model_dump()):
            raise RunError(f"{run.path} does not hold {name}: name its --scenario")
    team = with_run_defaults(as_team(source or then, overrides, None), run.path, Observer())
    team = team.changed({"gate": None} if team.gate else {})
    now = RunIdentity.of(team.scenario, team.prompts.hashes)
    if changed := RunIdentity.of(then, manifest.prompts).compare(now).setup:
        raise RunError(f"{run.path} was made with other settings ({changed}): undo the change")
    return team


def _changed_team(team: Team, trace: Trace, change: Change) -> Team:
    """Copy the team, without the captioner or with nothing but the question to answer."""
    other, plan = copy(team), trace.plan or team.plan
    if change.kind == "no_captioner":
        other.backends = {table: b for table, b in team.backends.items() if table != "captioner"}
        if team.builder:
            return other
        rounds = [each.model_copy(update={"probe": False}) for each in plan.rounds]
        plan = plan.model_copy(update={"rounds": rounds, "carry": 0})
    else:
        last = plan.at(trace.rounds[-1].step or 0)
        alike = last.model_dump(include={"members", "opinions", "rotations", "samples"})
        plan = Plan(rounds=[RoundPlan(asks="question", **alike)], answer_by="pool")
    other.given_builder = lambda team: build_graph(team, plan)
    return other


def _changed_trace(trace: Trace, change: Change) -> Trace:
    """Copy the trace, without the caption or with another class handed back."""
    if change.class_index is None:
        return trace.model_copy(update={"caption": None})
    rounds = [
        each.model_copy(update={"handed_back": [each.classes[change.class_index]]})
        if each.index == change.round
        else each
        for each in trace.rounds
    ]
    return trace.model_copy(update={"rounds": rounds})


class _Asker:
    """Asks and stores the counterfactuals of one run. No call that the run holds is made again."""

    def __init__(self, run: Run, team: Team, observer: Observer) -> None:
        self._run, self._team, self._observer = run, team, observer
        self._cache = Cache(team.scenario.cache) if team.scenario.cache else None
        self.stored = 0

    async def _answer_again(self, trace: Trace, change: Change, work: Work) -> Answer | None:
        team, own = self._team, trace.team_answer
        with Journal(trace.question.id, work.past).opened(), untraced():
            if not own or (await answer_from(team, trace)).value != own.value:
                return Answer(status="unreadable", error="the graph answers in a way of its own")
            answer = await answer_from(team, _changed_trace(trace, change))
            grader = team.judge if team.scenario.judge.grades else None
            alone = Trace(question=trace.question, answer=answer)
            return (await grade_with_judge(alone, trace.question, grader)).answer

    async def _ask(self, trace: Trace, change: Change, work: Work) -> Counterfactual:
        instructions, error = [], None
        if change.kind in ("no_caption", "class"):
            answer = await self._answer_again(trace, change, work)
        elif None in (images := [*map(self._run.image, trace.question.images)]):
            answer, error = None, "its image is missing from the run"
        else:
            try:
                solver = LocalSolver(_changed_team(self._team, trace, change), cache=self._cache)
                new = await solver.solve(replace(work, images=(*filter(None, images),)), None)
                answer, error = new.answer, new.error
                instructions = [round_.instruction for round_ in new.rounds]
            except ScenarioError as refusal:  # the team cannot work under this change
                answer = Answer(status="unreadable", error=str(refusal))
        answer = answer or Answer(status="failed", error=error or "no answer was given")
        return Counterfactual(change=change, answer=answer, instructions=instructions)

    async def work(self, queue: Iterator[Summary]) -> None:
        """For each question, ask the most telling counterfactual until its cause is settled."""
        for summary in queue:
            if (trace := self._run.read(summary)) is None:
                continue
            work = Work(trace.question, past=self._run.events(summary.id))
            while change := _next_change(trace):
                found = await self._ask(trace, change, work)
                if found.answer.status == "failed":  # which another try may mend
                    self._observer.note(f"question {summary.id} failed: {found.answer.error}")
                    break
                place = {"id": summary.id, "offset": summary.offset, "gold": trace.question.answer}
                line = StoredCounterfactual.model_validate({**place, "counterfactual": found})
                add_counterfactual(self._run.path, line)
                self.stored += 1
                known = [*trace.counterfactuals, found]
                trace = trace.model_copy(update={"counterfactuals": known})
            self._observer.finished(trace)

    async def aclose(self) -> None:
        await self._team.aclose()
        if self._cache is not None:
            self._cache.close()


async def aask_counterfactuals(
    run: Run | str | Path,
    scenario: TeamSource | None = None,
    *,
    overrides: Overrides = None,
    limit: int | None = None,
    observer: Observer | None = None,
) -> int:
    """Do what `ask_counterfactuals` does, in async code."""
    run, observer = as_run(run), observer or Observer()
    pending = [summary for summary in run.summaries() if _next_change(run.read(summary))][:limit]
    if not pending:
        return 0
    asker = _Asker(run, team := _team_of(run, scenario, overrides), observer)
    try:
        models = await team.check(images=False)
        for change in RunIdentity.of_run(run.manifest).compare(RunIdentity(models=models)).drift:
            if not team.scenario.allow_changes:
                raise RunError(f"since {run.path} was made, {change}: undo that, or {OVERRIDE}")
            observer.note(f"Since the run was made, {change}")
        observer.started(len(pending), 0)
        queue = iter(pending)
        await gather(*(asker.work(queue) for _ in pending[: team.scenario.in_flight]))
    finally:
        await asker.aclose()
        run.forget()
    return asker.stored


def ask_counterfactuals(
    run: Run | str | Path,
    scenario: TeamSource | None = None,
    *,
    overrides: Overrides = None,
    limit: int | None = None,
    observer: Observer | None = None,
) -> int:
    """Ask what could change the cause of a wrong answer, store it, and say how many were new.

    The same call again resumes.

    Args:
        scenario: The team that made the run. Needed where that had code or secret options.
        overrides: Settings that change no result, such as a server's address, by dotted key.
        limit: Take no more than so many wrong answers.
    """
    return run_sync(
        aask_counterfactuals(run, scenario, overrides=overrides, limit=limit, observer=observer)
    )
