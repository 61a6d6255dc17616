"""What the record of one wrong answer shows: who took which side, and who was told what."""

from collections.abc import Sequence
from functools import cached_property

from cusp_agents.causes.terms import all_terms, named, share_in, terms
from cusp_agents.parts.grading import grade
from cusp_agents.plans import ONE_ROUND
from cusp_agents.records import Answer, Change, Counterfactual, Opinion, Round, Trace
from cusp_agents.replies.golds import golds_of

KEPT = 0.5  # of the question's terms, which an instruction needs to count as asking it
_DECISIVE = 0.25  # of probability: any change at all can tip a close call
_BARE = frozenset(["yes", "no", "true", "false", "none", "both", "neither"])


def shares(opinion: Opinion) -> list[float]:
    """A member's opinion as shares of the classes; empty if it gave none."""
    mass = opinion.mass
    return [value / total for value in mass] if (total := sum(mass)) else []


def favoured(opinion: Opinion) -> list[int]:
    """The classes to which a member gave most."""
    top = max(mass := opinion.mass, default=0.0)
    return [index for index, value in enumerate(mass) if value == top > 0]


class Case:
    """A trace whose `answer` is wrong.

    Attributes:
        unasked: The counterfactuals that were looked for so far, and are not in the record.
    """

    def __init__(self, trace: Trace, answer: Answer) -> None:
        self.trace, self.question, self.answer = trace, trace.question, answer
        self.plan = trace.plan or ONE_ROUND
        self.unasked: list[Change] = []
        self._sides: dict[tuple[int, str], bool | None] = {}

    def asks(self, round_: Round) -> str:
        """What a round asked for. One of a user's own graph may have no place in the plan."""
        if self.trace.part:
            return "question"
        if round_.step is not None:
            return self.plan.at(round_.step).asks
        return "question" if round_.instruction in ("", self.question.text) else "instruction"

    @cached_property
    def pooled(self) -> bool:
        """Whether the answer is the pool's, and not that of an orchestrator or a user's node."""
        last = self.trace.rounds[-1] if self.trace.rounds else Round()
        own = last.answer.value if last.answer else last.statement
        return self.plan.answer_by == "pool" and self.answer.value == own

    @cached_property
    def instructed(self) -> list[Round]:
        """The rounds whose members had an instruction in place of the question."""
        return [round_ for round_ in self.trace.rounds if self.asks(round_) == "instruction"]

    def answers(self, round_: Round) -> bool:
        """Whether the classes of a round are answers, and not statements about the picture."""
        is_last = self.pooled and round_ is self.trace.rounds[-1] and not round_.answer
        return round_.multiple_choice or self.asks(round_) == "question" or is_last

    def is_right(self, answer: Answer) -> bool:
        """The grade of any answer to the question. A counterfactual's may be a judge's."""
        return bool(
            answer.correct or grade(self.question, choice=answer.choice, value=answer.value)
        )

    @cached_property
    def _candidates(self) -> dict[str, bool]:
        """The answers that a statement may name, and whether each is right."""
        options = enumerate(self.question.choices)
        graded = {text: self.is_right(Answer(choice=n, value=text)) for n, text in options}
        golds = dict.fromkeys(golds_of(self.question), True)
        return graded or {self.answer.value or "": False} | golds

    def naming(self, text: str) -> bool | None:
        """True if `text` names the right answer, False if the one given, and else None."""
        found = named(text, [*self._candidates])
        if found is None or not (self._candidates[found] or found == self.answer.value):
            return None
        return self._candidates[found]

    def side(self, round_: Round, text: str) -> bool | None:
        """Whether a class of this round speaks for the right answer; None if it takes no side."""
        if (key := (id(round_), text)) not in self._sides:
            self._sides[key] = self._side(round_, text)
        return self._sides[key]

    def _side(self, round_: Round, text: str) -> bool | None:
        if round_.multiple_choice:
            return self._candidates.get(text, False)
        if self.answers(round_):
            options = self.question.choices
            return bool(self.naming(text)) if options else self.is_right(Answer(value=text))
        # A bare "yes" or "3" is the answer only if the question was what it replied to.
        is_bare = all(term in _BARE or not term.isalpha() for term in terms(text))
        return None if is_bare and self.kept([round_.instruction]) < KEPT else self.naming(text)

    def backers(self, round_: Round) -> list[Opinion]:
        """The members of a round who favoured the right answer."""
        return [
            opinion
            for opinion in round_.opinions
            if any(self.side(round_, round_.classes[n]) for n in favoured(opinion)[:4])
        ]

    def told(self, round_: Round) -> list[str]:
        """What of a round went into the answer."""
        if self.plan.answer_by == "pool":
            return [] if round_.statement is None else [round_.statement]
        return round_.handed_back

    def verdict(self, round_: Round) -> bool | None:
        """The side that most of `told` takes."""
        sides = [self.side(round_, text) for text in self.told(round_)]
        return sides.count(True) > sides.count(False) if {True, False} & {*sides} else None

    @cached_property
    def deciding(self) -> Round | None:
        """The last round that reached the answer and in which a side was taken."""
        for round_ in reversed(self.trace.rounds):
            counts = self.told(round_) and (self.answers(round_) or not self.pooled)
            if counts and (self.verdict(round_) is not None or self.backers(round_)):
                return round_
        return None

    def kept(self, instructions: Sequence[str], *, hint: bool = False) -> float:
        """The share of the question's terms in `instructions`. Those of options tell nothing."""
        wanted = all_terms([self.question.text, self.question.hint if hint else ""])
        return share_in(wanted - all_terms(self.question.choices), all_terms(instructions))

    @cached_property
    def instructions(self) -> list[str]:
        """What the members went by: the deciding round's, if they answered it, and else all."""
        last = self.deciding
        rounds = [last] if last and self.answers(last) else self.trace.rounds
        own = [o.instruction for round_ in rounds for o in round_.opinions if o.instruction]
        return [round_.instruction or self.question.text for round_ in rounds] + own

    def what_if(self, change: Change) -> Counterfactual | None:
        """The answer under `change`, if the record has a readable one. A branch is one too."""
        known = [each for each in self.trace.counterfactuals if each.change == change]
        for round_ in self.trace.rounds:
            known += [
                Counterfactual(change=change, answer=branch.answer)
                for branch in round_.branches
                if (round_.index, branch.class_index) == (change.round, change.class_index)
            ]
        can_ask = change.kind == "direct" or self.plan.answer_by == "orchestrator"
        if can_ask and not known and change not in self.unasked:
            self.unasked.append(change)
        return next((each for each in known if each.answer.status == "ok"), None)

    def mends(self, found: Counterfactual | None, before: Sequence[float] | None = None) -> bool:
        """Whether a counterfactual is right, by a clear step from the probabilities `before`."""
        if found is None or not self.is_right(answer := found.answer):
            return False
        before = before or self.answer.probabilities
        if answer.choice is None or not answer.probabilities or not before:
            return True
        gain = answer.probabilities[answer.choice] - sum(before[answer.choice :][:1])
        return gain >= _DECISIVE
