"""Scoring the rows of a file of samples, and keeping them as a static run if that is wanted."""

from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cusp_agents.calibration.sets import AnswerSets
from cusp_agents.consensus import Policy, create_aggregator
from cusp_agents.consensus.claims import round_from_replies
from cusp_agents.consensus.objects import round_of
from cusp_agents.consensus.rounds import count_round, examine_round, pool_rounds
from cusp_agents.errors import RunError
from cusp_agents.judges import Judge, create_judge, wrap_judge
from cusp_agents.judges.base import close_judge
from cusp_agents.judges.grading import grade_with_judge
from cusp_agents.parts.scores import part_scores
from cusp_agents.plans import AGAINST_REPLIES, ONE_ROUND
from cusp_agents.records import Answer, DataInfo, GradedBy, Manifest, Round, Trace, Usage
from cusp_agents.scenario import ScoreSettings
from cusp_agents.scenario.loading import with_overrides
from cusp_agents.scoring.samples import Entry, Malformed, SamplesFile
from cusp_agents.store import Summary, open_run
from cusp_agents.store.identity import RunIdentity
from cusp_agents.store.journal import Journal
from cusp_agents.store.reader import holds_a_run
from cusp_agents.store.recorder import Recorder
from cusp_agents.support.sources import source_digest

# Rows are pooled together until they hold this many rows or characters of replies.
_BATCH_ROWS = 128
_BATCH_CHARS = 2**20
# How a judge is reached changes none of its verdicts, and is not stored.
_REACH = {"url", "api_key_env", "timeout", "retries", "concurrency"}


@dataclass(frozen=True, slots=True)
class Scored:
    """One question's pooled answer. It and the four scores are None where there is no score."""

    id: str
    answer: str | None
    choice: int | None  # the option's index, from 0
    correct: bool | None  # None if unlabelled; a question without an answer is wrong
    uncertainty: float | None
    conflict: float | None
    entropy_bits: float | None
    jsd_bits: float | None
    samples: dict[str, dict[str, int]]  # for each model, how many samples had each status
    graded_by: GradedBy | None = None
    doubt: float | None = None
    asked: list[str] = field(default_factory=list)  # the members that were needed
    degraded: bool = False  # so much is missing that a low score is no sign of confidence
    faults: list[str] = field(default_factory=list)
    options: list[str] | None = None  # its answer set, if those were asked for
    fields: dict[str, dict[str, Any]] | None = None  # each `FieldScore` of a structured answer
    claims: list[dict[str, Any]] | None = None  # each `ClaimScore` of a reply that was checked

    @classmethod
    def of(cls, trace: Trace, sets: AnswerSets | None = None) -> "Scored":
        """Extract the headline figures of a static trace."""
        [round_] = trace.rounds
        answer, scores, health = trace.answer or Answer(), round_.scores, round_.health
        samples: dict[str, dict[str, int]] = {}
        for opinion in round_.opinions:
            statuses: list[str] = [sample.status for sample in opinion.samples]
            samples[opinion.agent] = {s: statuses.count(s) for s in dict.fromkeys(statuses)}
        parts = part_scores(trace) if round_.fields else {}
        return cls(
            id=trace.question.id,
            answer=answer.value,
            choice=answer.choice,
            correct=answer.correct,
            uncertainty=scores.uncertainty if scores else None,
            conflict=scores.conflict if scores else None,
            entropy_bits=scores.entropy_bits if scores else None,
            jsd_bits=scores.jsd_bits if scores else None,
            samples=samples,
            graded_by=answer.graded_by,
            doubt=answer.doubt,
            asked=answer.asked or list(samples),
            degraded=health.degraded,
            faults=health.faults,
            options=sets(trace) if sets and trace.question.choices else None,
            fields=parts.get("fields"),
            claims=parts.get("claims"),
        )


@dataclass
class Totals:
    """Counts over the results that were added."""

    questions: int = 0
    unscored: int = 0
    labelled: int = 0
    correct: int = 0
    unsettled: int = 0
    samples: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    degraded: int = 0  # of those with a score

    def add(self, result: Scored) -> None:
        """Count one more question."""
        self.questions += 1
        self.unscored += result.answer is None
        self.degraded += result.degraded and result.uncertainty is not None
        self.labelled += result.correct is not None
        self.correct += bool(result.correct)
        self.unsettled += result.graded_by == "unsettled"
        for agent, statuses in result.samples.items():
            for status, number in statuses.items():
                self.samples[agent][status] += number


async def score_samples(
    source: SamplesFile, out: str | Path | None = None
) -> AsyncGenerator[Scored | Malformed, None]:
    """Yield a result or a complaint for each row, in order.

    With `out`, a static run is kept there, which the same call finishes after a crash.
    """
    if out is not None and holds_a_run(out):
        kept = RunIdentity.of_run(open_run(out).manifest).kept_defaults(source.settings)
        table = with_overrides(source.settings.model_dump(exclude_unset=True), kept)
        source.settings = ScoreSettings.model_validate(table)
    judge = create_judge(source.settings.judge)
    try:
        scorer = _Scorer(source, judge)
        with nullcontext() if out is None else scorer.keep_in(out):
            async for result in scorer.results():
                yield result
    finally:
        await close_judge(judge)


class _Counted(NamedTuple):
    """A row whose samples are in their classes, waiting to be pooled with others."""

    entry: Entry
    round: Round
    journal: Journal | None  # of the judge's verdicts, in a run


class _Scorer:
    """Takes each row through its classes, its pool, its answer and its grade."""

    def __init__(self, source: SamplesFile, judge: Judge) -> None:
        settings, wrapped = source.settings, wrap_judge(judge)
        self._source = source
        self._policy = Policy.of(settings)
        self._aggregator = create_aggregator(settings.aggregator, settings.fit)
        self._judge = wrapped.in_round(0) if wrapped else None
        self._grader = self._judge if settings.judge.grades else None
        self._run: _ScoredRun | None = None
        self._batch: list[_Counted] = []
        self._batch_chars = 0

    @contextmanager
    def keep_in(self, out: str | Path) -> Iterator[None]:
        """Record what is scored meanwhile in the folder `out`."""
        source, code = self._source, source_digest(self._aggregator)
        manifest = Manifest(
            name=Path(source.name).stem,
            made_by="score",
            kind="static",
            scoring=source.settings.model_dump(mode="json", exclude={"judge": _REACH}),
            code={"aggregator": code} if code else {},
            data=DataInfo(source=source.name, format="samples", fingerprint=source.fingerprint()),
        )
        if not manifest.data.fingerprint and holds_a_run(out):
            raise RunError(
                f"{out} holds a run, and samples from a pipe cannot be checked against it: "
                "choose a new folder"
            )
        with Recorder(out, manifest) as recorder:
            self._run = _ScoredRun(recorder, source)
            yield
            self._run.finish()

    async def results(self) -> AsyncIterator[Scored | Malformed]:
        """Yield each row's result, in the file's order."""
        for row in self._source:
            ready = self._without_scoring(row)
            if isinstance(row, Entry) and ready is None:
                await self._add_to_batch(row)
                if not self._is_due(row):
                    continue
            for result in await self._score_batch():
                yield result
            if ready is not None:
                yield ready
        for result in await self._score_batch():
            yield result

    def _without_scoring(self, row: Entry | Malformed) -> Scored | Malformed | None:
        """Return the result of a row that is malformed, or that the run holds already."""
        stored = self._run.visit(row) if self._run else None
        if isinstance(row, Malformed):
            return row
        return Scored.of(stored, self._source.sets) if stored else None

    def _asks_judge(self, entry: Entry) -> bool:
        return self._judge is not None and not entry.question.choices

    def _is_due(self, latest: Entry) -> bool:
        """Say whether to pool now. A row that took a judge's time is not kept waiting."""
        is_full = len(self._batch) >= _BATCH_ROWS or self._batch_chars >= _BATCH_CHARS
        return is_full or self._asks_judge(latest) or latest.has_parts

    async def _add_to_batch(self, entry: Entry) -> None:
        question = entry.question
        journal = self._run.journal(question.id) if self._run and self._asks_judge(entry) else None
        form: Callable[..., Awaitable[Round]] = partial(count_round, choices=question.choices)
        if entry.schema:
            form = partial(round_of, schema=entry.schema, fit=self._source.settings.fit)
        elif entry.claims:
            form = partial(round_from_replies, question.reply, entry.claims)
        with journal.opened() if journal else nullcontext():
            round_ = await form(
                entry.opinions,
                judge=self._judge,
                context=question.text,
                policy=self._policy,
                planned=self._source.team,
            )
        self._batch.append(_Counted(entry, round_, journal))
        self._batch_chars += sum(len(s.text) for opinion in entry.opinions for s in opinion.samples)

    async def _score_batch(self) -> list[Scored]:
        batch, self._batch, self._batch_chars = self._batch, [], 0
        # Objects and replies have been pooled already, part by part.
        plain = [each.round for each in batch if not each.entry.has_parts]
        pooled = iter(pool_rounds(plain, self._policy))
        results = []
        for entry, round_, journal in batch:
            if not entry.has_parts:
                round_ = next(pooled)
                if self._run:  # only a run shows these, and they cost more than all the rest
                    round_ = examine_round(round_, self._policy)
            trace = await self._conclude(entry, round_, journal)
            if self._run:
                self._run.recorder.add_trace(trace)
            results.append(Scored.of(trace, self._source.sets))
        return results

    async def _conclude(self, entry: Entry, round_: Round, journal: Journal | None) -> Trace:
        round_ = self._aggregator.conclude(round_)
        trace = Trace(
            question=entry.question,
            position=entry.position,
            plan=AGAINST_REPLIES if entry.claims else ONE_ROUND.for_schema(entry.schema),
            rounds=[round_],
            answer=round_.team_answer,
        )
        with journal.opened() if journal else nullcontext():
            trace = await grade_with_judge(trace, entry.question, self._grader)
        usage = journal.usage({}) if journal else {}
        if costs := [each.cost for each in round_.needed_opinions if each.cost is not None]:
            usage["subagent"] = Usage(cost=sum(costs))
        return trace.model_copy(update={"usage": usage}) if usage else trace


class _ScoredRun:
    """Follows a file's rows for the recorder: which it holds already, and which are left out."""

    def __init__(self, recorder: Recorder, source: SamplesFile) -> None:
        self.recorder = recorder
        self._source = source
        self._questions = 0
        self._malformed = 0
        self._first_problem = ""
        # Read in step with the file, so that memory does not grow with the run.
        self._summaries = iter(()) if recorder.earlier is None else recorder.earlier.scan()
        self._next: Summary | None = next(self._summaries, None)

    def visit(self, row: Entry | Malformed) -> Trace | None:
        """Count the file's next row, and return the trace that an earlier attempt left for it."""
        if isinstance(row, Malformed):
            self._malformed += 1
            self._first_problem = self._first_problem or row.message
            return None
        self._questions = row.position + 1
        while self._next is not None and self._next.position < row.position:
            self._next = next(self._summaries, None)
        earlier, summary = self.recorder.earlier, self._next
        if earlier is None or summary is None or summary.id != row.question.id:
            return None
        return earlier.read(summary)

    def journal(self, item: str) -> Journal:
        """Open the journal in which the judge's verdicts on a question are kept as they arrive."""
        return Journal(item, self.recorder.past_events(item), self.recorder.add_event)

    def finish(self) -> None:
        """Record how many questions there were, and what was left out."""
        if not self._questions:  # a wrong file leaves no run behind
            return
        notes, skipped = list(self._source.notes), {}
        if self._malformed:
            skipped["malformed"] = self._malformed
            notes.append(
                f"{self._malformed:,} of {self._malformed + self._questions:,} rows are malformed "
                f"and left out, first {self._first_problem}"
            )
        counts = {"total": self._questions, "skipped": skipped}
        data = self.recorder.manifest.data.model_copy(update=counts)
        self.recorder.update(data=data, notes=notes)
        self.recorder.finish()
