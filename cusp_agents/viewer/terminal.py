"""A trace as rich renderables. Text from users and models is never read as markup or escapes."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from statistics import fmean

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from cusp_agents.causes import cause_of
from cusp_agents.errors import InputError
from cusp_agents.parts.scores import ClaimScore, FieldScore, claim_scores, field_scores
from cusp_agents.records import Answer, Counterfactual, Question, Round, Scores, Trace
from cusp_agents.store.rows import is_unsettled
from cusp_agents.support.text import listed, one_line, printable
from cusp_agents.viewer import wording
from cusp_agents.viewer.steps import skipped_steps

_LABEL_WIDTH = 11
_SHOWN_CLASSES = 6
_NAMES_WIDTH = 40  # past this, subagents' columns are numbered and named below the grid
_BAR_WIDTH = 10
PATTERN_STYLES = {"agree": "cyan", "unsure": "yellow", "conflict": "magenta"}

_Field = tuple[str, Text]


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def _fields(fields: list[_Field]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(style="dim", width=_LABEL_WIDTH, overflow="fold")
    table.add_column(overflow="fold")
    for label, value in fields:
        table.add_row(_text(label), value)
    return table


def _graded(answer: Answer | None, question: Question, correct: bool | None) -> Text:
    text = Text.assemble(_text(one_line(wording.answer_text(answer, question)), "bold"))
    if correct is not None:
        style = "yellow" if is_unsettled(answer) else "green" if correct else "red"
        text.append(f"  {wording.grade_text(answer, correct)}", style)
    return text


def render_question(question: Question, caption: str | None = None) -> RenderableType:
    """Draw the question, its options and hint, and the caption of its picture."""
    options = [wording.option(question, index) for index in range(len(question.choices))]
    separator = "   " if sum(len(option) + 3 for option in options) < 68 else "\n"
    fields = [
        ("Question", _text(question.text or question.id, "bold")),
        ("Options", _text(separator.join(options))),
        ("Hint", _text(question.hint)),
        ("Caption", _text(caption or "")),
    ]
    return _fields([(label, text) for label, text in fields if text])


def _grid(round_: Round, question: Question, fold: bool, marked: int | None) -> RenderableType:
    names = wording.class_names(round_, question)
    order = list(range(len(round_.pool)))
    folded: list[int] = []
    if not round_.multiple_choice:
        order.sort(key=lambda index: (index != round_.winner, -round_.pool[index]))
        if fold and len(order) > _SHOWN_CLASSES:
            order, folded = order[: _SHOWN_CLASSES - 1], order[_SHOWN_CLASSES - 1 :]
    agents = [one_line(opinion.agent) for opinion in round_.opinions]
    numbered = sum(max(len(agent), 4) + 1 for agent in agents) > _NAMES_WIDTH

    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, expand=True, header_style="dim")
    table.add_column(width=1)
    table.add_column("Class", ratio=1, overflow="fold")
    for number, agent in enumerate(agents, 1):
        table.add_column(_text(f"#{number}" if numbered else agent), justify="right", no_wrap=True)
    table.add_column("pool", justify="right", no_wrap=True, width=5)

    def add(mark: str, name: str, classes: list[int], style: str) -> None:
        shares = [wording.share(opinion, classes) for opinion in round_.opinions]
        pooled = f"{sum(round_.pool[index] for index in classes):.0%}"
        table.add_row(mark, _text(one_line(name)), *shares, pooled, style=style)

    for index in order:
        won = index == marked
        add("▸" if won else "", names[index], [index], "bold" if won else "")
    if folded:
        add("", f"… {len(folded)} smaller classes", folded, "dim")
    if not numbered:
        return table
    legend = "  ".join(f"#{number} {agent}" for number, agent in enumerate(agents, 1))
    return Group(table, _fields([("Subagents", _text(legend, "dim"))]))


def _meter(name: str, value: float, style: str) -> Text:
    filled = round(value * _BAR_WIDTH)
    rest = "░" * (_BAR_WIDTH - filled)
    return Text.assemble((f"{name} {value:.2f} ", "bold"), ("█" * filled, style), (rest, "dim"))


def _scores(scores: Scores | None) -> Text:
    if scores is None:
        return Text("none: no subagent has enough valid draws", "red")
    return Text("   ").join(
        [
            _meter("U", scores.uncertainty, "yellow"),
            _meter("D", scores.conflict, "magenta"),
            Text(f"{scores.entropy_bits:.2f} bits  J {scores.classes}  K {scores.models}", "dim"),
        ]
    )


def render_round(
    round: Round, question: Question, *, fold: bool = True, trace: Trace | None = None
) -> RenderableType:
    """Draw one round. With `fold`, a long tail of small classes takes a single row.

    With its `trace`, it also says what was handed on, where that is not simply the winner.
    """
    marked = wording.marked_class(round, trace) if trace else round.winner
    title = Text.assemble((f"R{round.index}", "bold"))
    fields: list[_Field] = [("Left out", _text(line, "red")) for line in wording.losses(round)]
    fields.append(("Scores", _scores(round.scores)))
    if explanation := round.explanation:
        pattern = explanation.pattern
        title.append(f" · {wording.PATTERNS[pattern]}", PATTERN_STYLES.get(pattern, "red"))
        fields.append(("Why", _text(explanation.text)))
    if marked != round.winner:
        fields.append(("Handed on", _text("\n".join(round.handed_back) or "nothing")))
    fields += [("Examined", _text(one_line(line))) for line in wording.examined(round)]
    if round.scores and round.health.degraded:
        title.append(" · degraded", "red")
    if round.probe:
        fields.append(("Probe", _graded(round.probe, question, round.probe.correct)))
    parts: list[RenderableType] = [Rule(title, align="left", style="dim")]
    told = wording.setting_of(round)
    if round.instruction:
        told.insert(0, ("Instruction", round.instruction))
    if told:
        parts.append(_fields([(label, _text(text, "italic")) for label, text in told]))
    if round.pool and not (round.fields and fold):  # whole objects are too long for a glance
        parts.append(_grid(round, question, fold, marked))
    return Group(*parts, _fields(fields))


def _counterfactual(found: Counterfactual, trace: Trace) -> Text:
    name = wording.change_text(found.change, trace)
    answer = _graded(found.answer, trace.question, found.answer.correct)
    return Text.assemble(_text(f"{one_line(name)}: "), answer)


def render_answer(trace: Trace) -> RenderableType:
    """Draw the final answer, whether it is right, and the signals over all rounds."""
    question = trace.question
    label, answer, correct = "Answer", trace.answer, trace.correct
    if answer is None and trace.team_answer is not None:
        label, answer, correct = "Held back", trace.team_answer, trace.team_correct
    claims = claim_scores(trace)
    fields = [(label, _graded(answer, question, correct))]
    if claims and trace.team_answer:
        fields = [(label, mark_claims(trace.team_answer.text, claims))]
        if trace.decision and trace.decision.action != "answer":
            fields.append(("Given", _text(trace.answer.text if trace.answer else "nothing")))
    elif correct is False:
        fields.append(("Expected", _text(wording.gold(question) or "")))
    if cause := cause_of(trace):
        fields.append(("Cause", _text(cause.sentence)))
    fields += [("What if", _counterfactual(each, trace)) for each in trace.counterfactuals]
    scores = [round_.scores for round_ in trace.rounds if round_.scores]
    if len(scores) > 1:
        means = [
            _meter("U", fmean(score.uncertainty for score in scores), "yellow"),
            _meter("D", fmean(score.conflict for score in scores), "magenta"),
            Text(f"mean of {len(scores)} rounds", "dim"),
        ]
        fields.append(("Scores", Text("   ").join(means)))
    if doubt := wording.doubt_text(trace):
        fields.append(("Doubt", Text(doubt)))
    fields += [(label, Text(value)) for label, value in wording.own_signals(trace)]
    if faults := wording.faults_text(trace):
        fields.append(("Degraded", _text(faults, "red")))
    if trace.decision:
        fields.append(("Gate", _text(wording.decision_text(trace.decision, question))))
    if trace.error:
        fields.append(("Error", _text(trace.error, "red")))
    table: list[RenderableType] = []
    if claims:
        table = [render_claims(claims), ""]
    elif own := field_scores(trace):
        table = [render_fields(own), ""]
    return Group(Rule(Text("Result", "bold"), align="left", style="dim"), *table, _fields(fields))


def select_round(trace: Trace, index: int) -> Round:
    """Return the round with this index, or raise an error that says which there are."""
    for round_ in trace.rounds:
        if round_.index == index:
            return round_
    known = ", ".join(str(round_.index) for round_ in trace.rounds)
    remedy = f"choose from {known}" if known else "it has no finished round"
    raise InputError(f"question {trace.question.id} has no round {index}; {remedy}")


def render_trace(trace: Trace, round: int | None = None) -> RenderableType:
    """Draw a whole trace or, with `round`, that round alone with every class."""
    question = trace.question
    head = render_question(question, trace.caption)
    if round is not None:
        chosen = select_round(trace, round)
        return Group(head, "", render_round(chosen, question, fold=False, trace=trace))
    rounds = [render_round(round_, question, trace=trace) for round_ in trace.rounds]
    for skipped in reversed(skipped_steps(trace)):
        title = Rule(Text("Skipped", "dim"), align="left", style="dim")
        rounds.insert(skipped.before, Group(title, _text(f"{skipped.purpose}. {skipped.reason}")))
    return Group(head, *(part for each in rounds for part in ("", each)), "", render_answer(trace))


def remarks(score: FieldScore) -> str:
    """Say what should be known of a field beside its scores."""
    found = []
    if score.correct is False and isinstance(score, ClaimScore):
        found.append("it is false")
    elif score.correct is False:
        found.append(f"{'unsettled' if score.unsettled else 'wrong'}: expected {score.expected}")
    if score.withheld:
        found.append("held back")
    if score.degraded and not score.error:
        found.append("degraded")
    if score.dissenters:
        verb = "dissents" if len(score.dissenters) == 1 else "dissent"
        found.append(f"{listed(score.dissenters)} {verb}")
    if score.error:
        found.append(score.error)
    return "; ".join(found)


def render_fields(fields: Mapping[str, FieldScore]) -> Table:
    """Draw a row for each field."""
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    for label in ("Field", "Answer", "Doubt", "U", "D", ""):
        table.add_column(label, overflow="fold", no_wrap=label in ("Doubt", "U", "D"))
    for name, score in fields.items():
        signals = score.doubt, score.uncertainty, score.conflict
        figures = ("-" if value is None else f"{value:.2f}" for value in signals)
        cells = name, score.answer or "-", *figures, remarks(score)
        style = "yellow" if score.withheld else ""
        if score.correct is False or score.error:
            style = "red"
        table.add_row(*(Text(printable(one_line(cell))) for cell in cells), style=style)
    return table


def mark_claims(reply: str, claims: Sequence[ClaimScore]) -> Text:
    """Draw a reply with the words of each claim that is not supported in ⟦brackets⟧."""
    doubted = {n for claim in claims if not claim.supported for n in range(claim.start, claim.end)}
    text = Text()
    for is_doubted, run in groupby(enumerate(reply), key=lambda each: each[0] in doubted):
        words = printable("".join(character for _, character in run))
        text.append(f"⟦{words}⟧" if is_doubted else words, "bold red" if is_doubted else "")
    return text


def render_claims(claims: Sequence[ClaimScore]) -> Table:
    """Draw a row for each claim."""
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    for label in ("", "Claim", "Doubt", "U", "D", ""):
        table.add_column(label, overflow="fold", no_wrap=label in ("Doubt", "U", "D"))
    for claim in claims:
        signals = claim.doubt, claim.uncertainty, claim.conflict
        figures = ("-" if value is None else f"{value:.2f}" for value in signals)
        cells = "✓" if claim.supported else "?", claim.text, *figures, remarks(claim)
        style = "" if claim.supported else "red"
        table.add_row(*(Text(printable(one_line(cell))) for cell in cells), style=style)
    return table
