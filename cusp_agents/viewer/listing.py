"""A run's questions as a list."""

from statistics import fmean
from typing import Literal

from rich.cells import set_cell_size
from rich.text import Text

from cusp_agents.replies.comparison import RULES_VERSION
from cusp_agents.store import Run, Summary
from cusp_agents.store.summary import summarize
from cusp_agents.support.text import one_line, printable

_MARKS = {True: ("✓", "green"), False: ("✗", "red"), None: (" ", "")}
_UNSETTLED = ("?", "yellow")


def mean_signal(summary: Summary, signal: Literal["uncertainty", "conflict"]) -> float | None:
    """Average a signal over the rounds that have a score, if any has."""
    values = [value for round_ in summary.rounds if (value := getattr(round_, signal)) is not None]
    return fmean(values) if values else None


def team_summaries(run: Run) -> list[Summary]:
    """List the index as `cusp eval` grades it: with the team's own answer, whatever a gate did."""
    summaries = run.summaries()
    is_earlier = run.manifest.comparison_rules < RULES_VERSION  # its index marks none as unsettled
    for place, summary in enumerate(summaries):
        is_gated = summary.action not in (None, "answer")
        may_be_unsettled = is_earlier and summary.correct is False
        if (is_gated or may_be_unsettled) and (trace := run.read(summary)):
            own = trace.model_copy(update={"answer": trace.team_answer})
            summaries[place] = summarize(own, summary.offset, summary.length)
    return summaries


def _cell(text: str, width: int) -> str:
    text = printable(one_line(text))
    return set_cell_size(text, width - 1) + ("…" if len(text) >= width else " ")


def render_listing(summaries: list[Summary], width: int) -> Text:
    """Draw a line a question, `width` columns wide. An id is never cut: `cusp show` takes it."""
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
        text.append(*(_UNSETTLED if summary.unsettled else _MARKS[summary.correct]))
        question = _cell(summary.text, free - answer_width).rstrip()
        text.append(f" {_cell(answer, answer_width)} {question}")
    if any(summary.degraded for summary in summaries):
        text.append("\n! degraded: members, samples or verdicts are missing", "red")
    if any(summary.unsettled for summary in summaries):
        text.append("\n? unsettled: rules cannot tell whether it meets the gold", "yellow")
    return text
