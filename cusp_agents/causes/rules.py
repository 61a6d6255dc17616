"""The rules that name a cause. They are tried in order, and the first that holds names it.

Good evidence that was overruled goes before a missing member. If most members were right, or would
have been but for one firm member, they were outvoted, and the instruction is not at fault.
"""

from collections.abc import Iterable
from dataclasses import replace

from cusp_agents.causes.case import KEPT, Case, favoured, shares
from cusp_agents.causes.kinds import Cause
from cusp_agents.causes.terms import all_terms, terms
from cusp_agents.parts.objects import item_count
from cusp_agents.parts.scores import field_traces
from cusp_agents.records import Answer, Change, Opinion, Round, Trace
from cusp_agents.support.text import counted, listed, one_line

_QUOTED = 70  # characters
_FIRM = 0.9  # of a member's opinion


def _quoted(text: str | None) -> str:
    text = one_line(text or "").rstrip(".")
    return f"“{text if len(text) <= _QUOTED else text[: _QUOTED - 1] + '…'}”"


def _names(opinions: Iterable[Opinion]) -> list[str]:
    return [opinion.agent for opinion in opinions]


def _place(case: Case, round_: Round) -> str:
    return f" in R{round_.index}" if len(case.trace.rounds) > 1 else ""


def _absence(case: Case, round_: Round) -> Cause | None:
    """Why some of a round's members are not in its pool, if some are not."""
    if not (absent := round_.health.absent):
        return None
    who, place = listed(absent), _place(case, round_)
    replies = (s for o in round_.opinions if o.agent in absent for s in (o.main, *o.samples))
    statuses = {reply.status for reply in replies if reply} - {"ok"}
    if "unjudged" in statuses:
        return Cause("down", "judge", f"The judge failed{place}, so {who} had no say.")
    if statuses - {"failed"}:
        sentence = f"Too few replies of {who} could be read{place}."
        return Cause("unreadable", "subagent", sentence, tuple(absent))
    return Cause("down", "subagent", f"No reply came from {who}{place}.", tuple(absent))


def _no_answer(case: Case) -> Cause | None:
    trace, answer = case.trace, case.answer
    if trace.error:
        sentence = f"The question was not finished: {_quoted(trace.error)}."
        return Cause("unfinished", trace.failed_role, sentence)
    if answer.status == "ok":
        return None
    if case.plan.answer_by == "pool" and trace.rounds and trace.rounds[-1].winner is None:
        return _absence(case, trace.rounds[-1])
    role = "orchestrator" if case.plan.answer_by == "orchestrator" else None
    if answer.status == "failed":
        return Cause("down", role, f"The call for the answer failed: {_quoted(answer.error)}.")
    status = answer.status.replace("_", " ")
    return Cause("unreadable", role, f"The final reply was {status}: {_quoted(answer.text)}.")


def _caption_in_answer(case: Case) -> Cause | None:
    """Only a counterfactual can show that the orchestrator believed the caption."""
    caption, round_ = case.trace.caption, case.deciding
    if case.pooled or not caption or (round_ and not case.verdict(round_)):
        return None
    if not case.mends(case.what_if(Change(kind="no_caption"))):
        return None
    sentence = f"Without the caption {_quoted(caption)}, the same evidence gave the right answer."
    return Cause("caption", "captioner", sentence)


def _overruled(case: Case) -> Cause | None:
    if case.pooled or not (round_ := case.deciding) or not case.verdict(round_):
        return None
    evidence = next(text for text in case.told(round_) if case.side(round_, text))
    own = case.plan.answer_by == "pool"
    return Cause(
        "overruled",
        "orchestrator",
        f"The members reported {_quoted(evidence)}{_place(case, round_)}, but the "
        f"{'graph' if own else 'orchestrator'} answered {_quoted(case.answer.value)}.",
    )


def _right_shares(case: Case, round_: Round, opinions: Iterable[Opinion]) -> tuple[float, float]:
    """The summed opinions of the best right class, and of the best other one."""
    sums = [sum(column) for column in zip(*filter(None, map(shares, opinions)), strict=False)]
    tops = {n for opinion in round_.opinions for n in favoured(opinion)[:4]}
    weighed = range(len(sums)) if round_.multiple_choice else tops
    right = {n for n in weighed if case.side(round_, round_.classes[n])}
    best = [(n in right, value) for n, value in enumerate(sums)]
    return (
        max((value for is_right, value in best if is_right), default=0.0),
        max((value for is_right, value in best if not is_right), default=0.0),
    )


def _short_handed(case: Case) -> Cause | None:
    """Members are missing, and enough of them to have turned the deciding round."""
    if not (round_ := case.deciding):
        empty = (round_ for round_ in case.trace.rounds if round_.winner is None)
        return next((cause for each in empty if (cause := _absence(case, each))), None)
    right, wrong = _right_shares(case, round_, round_.opinions)
    cause = _absence(case, round_)
    if cause is None or wrong - right > len(round_.health.absent):
        return None
    return replace(cause, sentence=f"{cause.sentence} That could have turned the vote.")


def _examined(case: Case) -> Cause | None:
    """The right answer was one of those that the members were asked to choose between."""
    examination = case.trace.rounds[-1].answer_examination if case.trace.rounds else None
    if examination is None:
        return None
    right = next((text for text in examination.claim_doubts if case.naming(text)), None)
    given = _quoted(case.answer.value)
    if right in examination.handed_back:
        sentence = f"{_quoted(right)} survived the examination, but the answer was {given}."
        return Cause("overruled", "orchestrator", sentence)
    if right and case.answer.value in examination.handed_back:
        sentence = f"Asked to choose, the members preferred {given} to {_quoted(right)}."
        return Cause("unseen", "subagent", sentence)
    return None


def _swayed(case: Case) -> Cause | None:
    last = case.deciding
    if last is None or case.asks(last) != "question" or case.verdict(last):
        return None
    for round_ in case.trace.rounds:
        if round_ is last:
            break
        if case.answers(round_) and round_.statement and case.side(round_, round_.statement):
            steady = _names(case.backers(last))
            turned = [name for name in _names(case.backers(round_)) if name not in steady]
            sentence = (
                f"The pool had {_quoted(round_.statement)} in R{round_.index}, and went over to "
                f"{_quoted(last.statement)} in R{last.index}"
            )
            who = f": {listed(turned)} turned" if turned else ""
            return Cause("swayed", "subagent", f"{sentence}{who}.", tuple(turned))
    return None


def _right_class(case: Case, round_: Round, backer: Opinion) -> str:
    texts = (round_.classes[index] for index in favoured(backer))
    return next(text for text in texts if case.side(round_, text))


def _outvoting(case: Case, round_: Round, backers: list[Opinion], claim: str) -> Cause:
    winner = case.answer.value if case.pooled else round_.statement
    others = [o for o in round_.opinions if o not in backers and favoured(o)]
    rivals = [o for o in others if winner in [round_.classes[n] for n in favoured(o)]]
    found = f"{listed(_names(backers))} had {_quoted(claim)}{_place(case, round_)}"
    if winner == claim or not rivals:
        rest = f"the team as a whole gave more weight to {_quoted(case.answer.value)}"
        return Cause("outvoted", "subagent", f"The right answer lost: {found}, but {rest}.")
    sentence = f"The right evidence lost: {found}, outvoted by {listed(_names(rivals))}"
    return Cause(
        "outvoted", "subagent", f"{sentence} with {_quoted(winner)}.", tuple(_names(rivals))
    )


def _outvoted(case: Case) -> Cause | None:
    """A member favoured the right answer, in the deciding round or in another that was weighed."""
    weighed = [r for r in case.trace.rounds if case.pooled and case.answers(r)]
    for round_ in weighed or filter(None, [case.deciding]):
        if backers := case.backers(round_):
            return _outvoting(case, round_, backers, _right_class(case, round_, backers[0]))
    return None


def _plainly_outvoted(case: Case) -> Cause | None:
    """Most members were right, or would have been but for a firm one: the instruction will do."""
    if not (round_ := case.deciding) or not (backers := case.backers(round_)):
        return None
    voters = [opinion for opinion in round_.opinions if favoured(opinion)]
    if 2 * len(backers) > len(voters):
        return _outvoted(case)
    for firm in (o for o in voters if shares(o)[round_.winner or 0] >= _FIRM):
        right, wrong = _right_shares(case, round_, [o for o in voters if o is not firm])
        if right > wrong and case.kept(case.instructions):
            return _outvoted(case)
    return None


def _outvoted_statement(case: Case) -> Cause | None:
    """A statement that names no answer, but under which the orchestrator finds the right one."""
    if case.pooled or (case.deciding and case.answers(case.deciding)):
        return None
    for round_ in reversed(case.trace.rounds):
        tops = {o.agent: favoured(o)[0] for o in round_.opinions if favoured(o)}
        lost = [
            n for n in dict.fromkeys(tops.values()) if round_.classes[n] not in case.told(round_)
        ]
        for index in lost if case.told(round_) else ():
            if case.mends(
                case.what_if(Change(kind="class", round=round_.index, class_index=index))
            ):
                backers = [o for o in round_.opinions if tops.get(o.agent) == index]
                cause = _outvoting(case, round_, backers, round_.classes[index])
                return replace(cause, sentence=f"{cause.sentence} Under it the answer is right.")
    return None


def _is_instructed(case: Case) -> bool:
    """Whether the members had nothing but instructions to go by."""
    last = case.deciding
    rounds = [last] if last and case.answers(last) else case.trace.rounds
    return bool(rounds) and all(case.asks(round_) == "instruction" for round_ in rounds)


def _caption_in_instruction(case: Case) -> Cause | None:
    """The caption led the orchestrator to ask for something other than the question."""
    caption, sent = case.trace.caption, case.instructions
    if not (caption and _is_instructed(case)) or all_terms(sent) == terms(case.question.text):
        return None
    again = case.what_if(Change(kind="no_captioner"))
    if again is None or not case.is_right(again.answer):
        return None
    # Any change throws the dice again, so a right answer alone says little against a caption.
    if not case.kept(again.instructions[-len(sent) :]) >= KEPT > case.kept(sent):
        return None
    sentence = (
        f"Without the caption {_quoted(caption)}, the orchestrator kept to the question, and the "
        "answer was right."
    )
    return Cause("caption", "captioner", sentence)


def _instruction(case: Case) -> Cause | None:
    sent, last = case.instructions, case.deciding
    choosing = last is not None and case.answers(last)
    if not _is_instructed(case) or (choosing and case.kept(sent, hint=True) == 1):
        return None
    # An open round rightly asks for one detail, so it only has to touch on the question.
    touches = case.kept(sent) or all_terms(sent) & all_terms(case.question.choices)
    lost = case.kept(sent) < KEPT if choosing else not touches
    direct = case.what_if(Change(kind="direct"))
    if direct is None and lost:
        why = "which may have lost the question: it has few of its words"
    elif direct and (
        case.mends(direct, last.pool)
        if last and choosing and not lost
        else case.is_right(direct.answer)
    ):
        given = "the question and its hint" if case.question.hint else "the question"
        why = f"but given {given} they are right"
    else:
        return None
    sentence = f"The members were {'' if choosing else 'last '}asked {_quoted(sent[-1])}, {why}."
    return Cause("instruction", "orchestrator", sentence)


def _lost_on_the_way(case: Case) -> Cause | None:
    """Members favoured the right answer in some round, though not in the one that decided."""
    for round_ in reversed(case.trace.rounds):
        if not (backers := case.backers(round_)):
            continue
        claim = _right_class(case, round_, backers[0])
        if claim != round_.statement:
            return _outvoting(case, round_, backers, claim)
        sentence = (
            f"{listed(_names(backers))} had {_quoted(claim)}{_place(case, round_)}, but the "
            f"answer in the end was {_quoted(case.answer.value)}."
        )
        return Cause("swayed", None, sentence)
    return None


def _missing_item(case: Case) -> Cause | None:
    """A list has fewer items than its gold. Each of its items is a field of its own."""
    given, gold = item_count(case.answer.value), item_count(case.question.gold_text)
    if not case.trace.part or given is None or gold is None or given >= gold:
        return None
    sentence = f"The list has {given} of {counted(gold, 'item')}"
    if backers := case.backers(case.trace.rounds[-1]):
        sentence += f", though {listed(_names(backers))} had {gold}"
    return Cause("missing", "subagent", f"{sentence}.")


def _unseen(case: Case) -> Cause | None:
    if round_ := case.deciding:
        led = f"the pool had {_quoted(round_.statement)}{_place(case, round_)}"
        return Cause("unseen", "subagent", f"No member favoured the right answer: {led}.")
    if case.instructed and case.what_if(Change(kind="direct")):
        sentence = "No statement names the answer, and asked directly the members miss it too."
        return Cause("unseen", "subagent", sentence)
    return None


_RULES = (
    _no_answer,
    _missing_item,
    _examined,
    _caption_in_answer,
    _overruled,
    _short_handed,
    _swayed,
    _plainly_outvoted,
    _outvoted_statement,
    _caption_in_instruction,
    _instruction,
    _outvoted,
    _lost_on_the_way,
    _unseen,
)
_UNKNOWN = Cause("unknown", None, "Cannot tell: nothing in the record speaks for either answer.")


def cause_of(trace: Trace) -> Cause | None:
    """Say why the team's own answer is wrong, whatever a gate then did with it.

    It is None for a right or an unlabelled answer, and for a reply's claims, which the team only
    checked. No model is called.
    """
    answer = trace.team_answer
    if trace.question.answer is None or (
        answer and (answer.correct or answer.claim or answer.claims)
    ):
        return None
    for name, field in field_traces(trace).items():
        if cause := cause_of(field):
            return replace(cause, sentence=f"{name}: {cause.sentence}")
    case = Case(trace, answer or Answer(status="failed", error="none was given"))
    cause = next((found for rule in _RULES if (found := rule(case))), _UNKNOWN)
    if case.answer.graded_by == "unsettled":
        cause = replace(cause, sentence=f"If the answer is wrong: {cause.sentence}")
    return replace(cause, unasked=() if trace.part else tuple(case.unasked))
