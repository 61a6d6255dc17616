"""`cusp score`: pool samples that were made elsewhere."""

from collections.abc import Iterator
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cusp_agents.cli.options import AsJson, FitFile, SchemaFile, SetsFile, parse_overrides
from cusp_agents.cli.output import fail, note, print_json
from cusp_agents.errors import DataError
from cusp_agents.support.text import one_line, printable

if TYPE_CHECKING:
    from cusp_agents.scoring import SamplesFile, Scored, Totals

_MARKS = {True: "right", False: "wrong", None: ""}
_UNSETTLED = "?"  # rules cannot tell whether the answer meets its gold
_ANSWER_CHARS = 60


def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines of samples; - for standard input.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Keep a run here, for eval, show and view.")
    ] = None,
    numbered_from: Annotated[
        int | None,
        typer.Option(metavar="0|1", help="The prompt numbered the options, in place of letters."),
    ] = None,
    judge: Annotated[
        str, typer.Option(metavar="KIND", help="For free-form samples: exact, nli or llm.")
    ] = "exact",
    judge_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model of the nli or llm judge.")
    ] = None,
    extract: Annotated[
        bool, typer.Option("--extract", help="Compare free-form replies by their short answers.")
    ] = False,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as answer_format or judge.url."),
    ] = None,
    as_json: AsJson = False,
    fit: FitFile = None,
    sets: SetsFile = None,
    schema: SchemaFile = None,
    claims: Annotated[
        bool, typer.Option("--claims", help="Check each row's reply against its samples.")
    ] = False,
    aggregator: Annotated[
        str, typer.Option(metavar="RULE", help="uniform, uncertainty, or your own: file.py:Class.")
    ] = "uniform",
) -> None:
    """Pool samples that were made elsewhere. Multiple choice needs no model.

    Each line is like {"id": "q1", "choices": ["cat", "dog"], "answer": 0, "samples": {"a": ["A"]}}
    """
    from cusp_agents.calibration.sets import AnswerSets
    from cusp_agents.scenario.loading import with_overrides
    from cusp_agents.scoring import SamplesFile, ScoreSettings
    from cusp_agents.support.sync import run_sync
    from cusp_agents.support.validation import validate

    flags = {
        "numbered_from": numbered_from,
        "extract": extract,
        "claims": claims,
        "fit": fit,
        "aggregator": aggregator,
        "output_schema": schema,
        "judge": {"kind": judge, "model": judge_model or ""},
    }
    table = with_overrides(flags, parse_overrides(overrides))
    settings = validate(ScoreSettings, table, "cusp score")
    source = SamplesFile(file, settings, AnswerSets.load(sets) if sets else None)
    totals, malformed = run_sync(_print_results(source, out, as_json))
    for line in _summary(source, totals):
        note(line)
    if out is not None and totals.questions:
        note(f"The run is in {out}: `cusp eval {out}` gives its tables")
    if malformed:
        raise DataError(
            f"{source.name}: {malformed:,} of {malformed + totals.questions:,} rows are malformed "
            "and were left out: correct the lines named above"
        )


async def _print_results(
    source: "SamplesFile", out: Path | None, as_json: bool
) -> "tuple[Totals, int]":
    from cusp_agents.scoring import Malformed, Totals, score_samples

    totals, malformed = Totals(), 0
    async with aclosing(score_samples(source, out)) as results:
        async for result in results:
            if isinstance(result, Malformed):
                malformed += 1
                fail(result.message)
                continue
            if as_json:
                values = {name: getattr(result, name) for name in result.__dataclass_fields__}
                print_json({k: v for k, v in values.items() if v or k not in ("fields", "claims")})
            else:
                if not totals.questions:
                    print(f"{'id':12}     U      D  doubt         answer")
                print(_line(result), *_field_lines(result), sep="\n")
            totals.add(result)
    return totals, malformed


def _figures(*signals: float | None) -> str:
    return "  ".join("    -" if value is None else f"{value:.3f}" for value in signals)


def _field_lines(result: "Scored") -> Iterator[str]:
    """A line for each field, or for each claim that is not supported."""
    parts = {
        f"{name}: {own['answer'] or own['error']}": own
        for name, own in (result.fields or {}).items()
    }
    claims = [(own["text"], own) for own in result.claims or () if not own["supported"]]
    for text, own in [*parts.items(), *claims]:
        figures = _figures(own["uncertainty"], own["conflict"], own["doubt"])
        answer = one_line(text)[: 2 * _ANSWER_CHARS]
        if own["dissenters"]:
            answer += f"  (against {', '.join(own['dissenters'])})"
        if own["degraded"]:
            answer += "  (degraded)"
        mark = _UNSETTLED if own["unsettled"] else _MARKS[own["correct"]]
        yield printable(f"{'':12} {figures}  {mark:5}    {answer}")


def _line(result: "Scored") -> str:
    """Columns of fixed width, since a line is printed before the later ones are known."""
    figures = _figures(result.uncertainty, result.conflict, result.doubt)
    lacking = "(no valid object)" if result.fields else "(no valid sample)"
    answer = lacking if result.answer is None else one_line(result.answer)
    if len(answer) > _ANSWER_CHARS:
        answer = f"{answer[: _ANSWER_CHARS - 3]}..."
    if result.options and (others := [each for each in result.options if each != result.answer]):
        answer += f"  (or {' | '.join(one_line(each)[:_ANSWER_CHARS] for each in others)})"
    if result.degraded and result.answer is not None:
        answer += f"  (degraded: {one_line('; '.join(result.faults))})"
    mark = _UNSETTLED if result.graded_by == "unsettled" else _MARKS[result.correct]
    return printable(f"{one_line(result.id):12} {figures}  {mark:5}  {answer}")


def _summary(source: "SamplesFile", totals: "Totals") -> Iterator[str]:
    yield from (f"note: {line}" for line in source.notes)
    if not totals.questions:
        return
    right = f", {totals.correct:,} of {totals.labelled:,} labelled right" if totals.labelled else ""
    yield f"{totals.questions - totals.unscored:,} of {totals.questions:,} questions scored{right}"
    if totals.unsettled:
        yield f"Unsettled grades ({_UNSETTLED}), which do not count as right: {totals.unsettled:,}"
    if totals.degraded:
        yield f"{totals.degraded:,} of those scores are degraded, and no sign of confidence"
    mostly_unread = False
    for agent, statuses in totals.samples.items():
        if lost := [f"{n:,} {status}" for status, n in statuses.items() if status != "ok"]:
            yield f"{one_line(agent)}: {', '.join(lost)} of {statuses.total():,} samples"
        mostly_unread |= 2 * statuses["unreadable"] > statuses.total()
    if mostly_unread and source.settings.numbered_from is None:
        yield "note: if the prompt numbered the options, add --numbered-from 0 or 1"
