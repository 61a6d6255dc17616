"""A run's questions as a list."""

from statistics import fmean
from typing import Literal

from rich.cells import set_cell_size
from rich.text import Text

from cusp_agents.signals import team_trace
from cusp_agents.store import Run, Summary
from cusp_agents.store.summary import summarize
from cusp_agents.support.text import one_line, printable

_MARKS = {True: ("✓", "green"), False: ("✗", "red"), None: (" ", "")}


def mean_signal(summary: Summary, signal: Literal["uncertainty", "conflict"]) -> float | None:
    """A signal's mean over the rounds that have a score, or None if none has."""
    values = [value for round_ in summary.rounds if (value := getattr(round_, signal)) is not None]
    return fmean(values) if values else None


def team_summaries(run: Run) -> list[Summary]:
    """The headlines as `cusp eval` grades them: with the team's own answer, whatever a gate did."""

    def own(summary: Summary) -> Summary:
        trace = None if summary.action in (None, "answer") else run.read(summary)
        return summarize(team_trace(trace), summary.offset, summary.length) if trace else summary

    return [*map(own, run.summaries())]


def _cell(text: str, width: int) -> str:
    text = printable(one_line(text))
    return set_cell_size(text, width - 1) + ("…" if len(text) >= width else " ")


def render_listing(summaries: list[Summary], width: int) -> Text:
    """One line a question, `width` columns wide. An id is never cut, since `cusp show` takes it."""
    ids = [printable(one_line(summary.id)) for summary in summaries]
    id_width = min(max(map(len, ["id", *ids])), 40)
    free = max(width - id_width - 18, 24)
    answer_width = free // 3
    head = f"{'id':{id_width}}     U     D    {'answer':{answer_width}} question"
    text = Text.assemble((head, "dim"))
    for name, summary in zip(ids, summaries, strict=True):
        signals = mean_signal(summary, "uncertainty"), mean_signal(summary, "conflict")
        figures = "  ".join("   –" if value is None else f"{value:.2f}" for value in signals)
        answer = f"error: {summary.error}" if summary.error else summary.answer or "–"
        if summary.action not in (None, "answer"):
            answer = f"({summary.action}) {answer}"
        text.append(f"\n{name:{id_width}}  {figures}")
        text.append("! " if summary.degraded else "  ", "red")
        text.append(*_MARKS[summary.correct])
        question = _cell(summary.text, free - answer_width).rstrip()
        text.append(f" {_cell(answer, answer_width)} {question}")
    if any(summary.degraded for summary in summaries):
        text.append("\n! degraded: members, samples or verdicts are missing", "red")
    return text
