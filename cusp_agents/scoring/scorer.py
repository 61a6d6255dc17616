"""Scoring the rows of a file, with or without keeping a run."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext
from pathlib import Path

from cusp_agents.consensus import Policy, create_aggregator
from cusp_agents.consensus.objects import round_of
from cusp_agents.consensus.rounds import cluster_round, with_counts
from cusp_agents.judges import Judge, create_judge, wrap_judge
from cusp_agents.judges.base import close_judge
from cusp_agents.judges.grading import grade_with_judge, settle_grades
from cusp_agents.plans import ONE_ROUND
from cusp_agents.records import Question, Round, Trace
from cusp_agents.scenario.loading import with_overrides
from cusp_agents.scoring.recording import ScoredRun
from cusp_agents.scoring.results import Scored, pool_together
from cusp_agents.scoring.rows import Entry, Malformed
from cusp_agents.scoring.samples import SamplesFile
from cusp_agents.store import RunWriter, open_run
from cusp_agents.store.identity import RunIdentity
from cusp_agents.store.reader import holds_a_run

Results = AsyncGenerator[Scored | Malformed, None]

# Rows are pooled together until they hold this many rows or characters of replies.
_BATCH_ROWS = 128
_BATCH_CHARS = 2**20


async def score_samples(source: SamplesFile, out: str | Path | None = None) -> Results:
    """A result or a complaint for each row, in order. With `out`, a static run is kept there."""
    if out is not None and holds_a_run(out):
        kept = RunIdentity.of_run(open_run(out).manifest).kept_defaults(source.settings)
        table = with_overrides(source.settings.model_dump(exclude_unset=True), kept)
        source.settings = source.settings.model_validate(table)
    chosen = create_judge(source.settings.judge)
    memory = wrap_judge(chosen)
    judge = memory and memory.in_round(0)
    try:
        stream = _headlines(source, judge) if out is None else _recorded(source, judge, out)
        async with aclosing(stream):
            async for result in stream:
                yield result
    finally:
        await close_judge(chosen)


async def _headlines(source: SamplesFile, judge: Judge | None) -> Results:
    """Skips the baselines and the shuffle test, which only a run shows and which cost the most."""
    policy, fit = Policy.of(source.settings), source.settings.fit
    batch: list[tuple[Question, Round]] = []
    chars, aggregator = 0, create_aggregator(source.settings.aggregator, fit)
    for row in source:
        asked = False
        if isinstance(row, Entry) and not row.schema:
            question = row.question
            classes, opinions, failed = question.choices, row.opinions, 0
            if not classes:
                placed = await cluster_round(opinions, judge, question.text, policy)
                classes, opinions, asked = placed.classes, placed.opinions, judge is not None
                failed = placed.failed_verdicts
                if judge and source.settings.judge.grades:
                    question = await settle_grades(question, classes, judge)
            opinions = [with_counts(opinion, len(classes), policy) for opinion in opinions]
            round_ = Round(
                multiple_choice=bool(question.choices),
                classes=classes,
                planned=source.team,
                opinions=opinions,
                failed_verdicts=failed,
            )
            batch.append((question, aggregator.conclude(round_)))
            chars += sum(len(sample.text) for opinion in opinions for sample in opinion.samples)
        full = len(batch) >= _BATCH_ROWS or chars >= _BATCH_CHARS
        if full or asked or isinstance(row, Malformed) or row.schema:
            for result in pool_together(batch, policy, source.sets):
                yield result
            batch, chars = [], 0
        if isinstance(row, Malformed):
            yield row
        elif row.schema:
            yield Scored.of(await _trace(row, source, judge))
    for result in pool_together(batch, policy, source.sets):
        yield result


async def _recorded(source: SamplesFile, judge: Judge | None, out: str | Path) -> Results:
    with RunWriter(out) as writer:
        recording = ScoredRun(writer, source)
        for row in source:
            if isinstance(row, Malformed):
                recording.skip(row)
                yield row
                continue
            if (trace := recording.stored(row)) is None:
                trace = await _trace(row, source, judge, recording)
                recording.add(trace)
            yield Scored.of(trace, source.sets)
        recording.finish()


async def _trace(
    entry: Entry, source: SamplesFile, judge: Judge | None, recording: ScoredRun | None = None
) -> Trace:
    question = entry.question
    journalled = judge and not question.choices
    journal = recording.journal(question.id) if recording and journalled else None
    with journal.opened() if journal else nullcontext():
        round_ = await round_of(
            entry.opinions,
            entry.schema,
            choices=question.choices,
            judge=judge,
            context=question.text,
            policy=Policy.of(source.settings),
            planned=source.team,
        )
        round_ = create_aggregator(source.settings.aggregator, source.settings.fit).conclude(round_)
        trace = Trace(
            question=question,
            position=entry.position,
            plan=ONE_ROUND.filling(entry.schema),
            rounds=[round_],
            answer=round_.team_answer,
        )
        grader = judge if source.settings.judge.grades else None
        trace = await grade_with_judge(trace, question, grader)
    return trace.model_copy(update={"usage": journal.usage({})}) if journal else trace
