"""A simulated team whose true error is known, and the faults that can befall it."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cusp_agents.records import Answer, Opinion, Question, Round, Sample, Scores, Trace

Options = NDArray[np.int64]

FAILED = Sample(status="failed")
SAMPLES = [Sample(text=letter, claim=letter, class_index=n) for n, letter in enumerate("ABCD")]
# Only doubt is calibrated on, so the costly scores are left at zero.
SCORES = Scores(**dict.fromkeys(Scores.model_fields.keys() - {"conflict_p"}, 0))


def draws(random: Generator, count: int, samples: int = 10) -> Options:
    """(questions, 3 members, samples) options, of which 0 is right. A member is sure of itself."""
    hardness = 0.75 * random.random((count, 1, 1)) ** 1.5
    belief = np.where(
        random.random((count, 3, 1)) < hardness, random.integers(1, 4, (count, 3, 1)), 0
    )
    slips = random.random((count, 3, samples)) < 0.05
    return np.where(slips, random.integers(0, 4, slips.shape), belief)


def struck(given: Options, random: Generator, fault: str | None, share: float = 1.0) -> Options:
    """`given` with -1 for each draw that a fault takes from that share of the questions."""
    lost = np.zeros(given.shape, bool)
    if fault == "two down":
        lost[:, 1:] = True
    elif fault == "one sample":
        lost[:, :, 1:] = True
    elif fault == "1% of draws":
        lost = random.random(given.shape) < 0.01
    return np.where(lost & (random.random((len(given), 1, 1)) < share), -1, given)


def trace_of(given: Options, item: str = "q", text: str = "Which?") -> Trace:
    opinions = []
    for agent, row in zip("abc", given.tolist(), strict=False):
        counts = [row.count(option) for option in range(4)]
        samples = [FAILED if option < 0 else SAMPLES[option] for option in row]
        opinions.append(Opinion(agent=agent, samples=samples, counts=counts, counted=any(counts)))
    shares = [np.divide(o.counts, sum(o.counts)) for o in opinions if o.counted]
    pool = np.mean(shares, axis=0).tolist() if shares else []
    scored: dict[str, Any] = (
        {"pool": pool, "winner": pool.index(max(pool)), "scores": SCORES} if pool else {}
    )
    round_ = Round(
        classes=[*"ABCD"], multiple_choice=True, planned=[*"abc"], opinions=opinions, **scored
    )
    answer = round_.team_answer
    answer = Answer(**answer.model_dump() | {"correct": answer.choice == 0})
    question = Question(id=item, text=text, choices=[*"ABCD"], answer=0)
    return Trace(question=question, rounds=[round_], answer=answer)


def traces_of(given: Options, copies: int = 1) -> list[Trace]:
    made = [trace_of(row, text=f"Question {n}?") for n, row in enumerate(given)]
    return [
        trace.model_copy(update={"question": trace.question.model_copy(update={"id": f"{n}-{c}"})})
        for n, trace in enumerate(made)
        for c in range(copies)
    ]
