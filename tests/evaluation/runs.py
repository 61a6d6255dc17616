"""Made-up traces and runs, scored by the real pooling."""

import numpy as np

from cusp_agents.consensus import Policy, score_round
from cusp_agents.parts.grading import grade
from cusp_agents.parts.grading import graded as graded_trace
from cusp_agents.records import Answer, Manifest, Opinion, Question, Round, Sample, Trace
from cusp_agents.store import RunWriter

OPTIONS = ["moss", "fern", "pine", "oak"]
UNREADABLE = Sample(status="unreadable", text="?")


def make_round(draws, classes, *, multiple_choice=True, normalize="classes", seconds=None):
    """`draws` holds each model's class indices, with None for an unreadable draw."""
    opinions = [
        Opinion(
            agent=agent,
            samples=[
                UNREADABLE if i is None else Sample(claim=classes[i], class_index=i) for i in row
            ],
            seconds=seconds and seconds[agent],
        )
        for agent, row in draws.items()
    ]
    round_ = Round(classes=classes, opinions=opinions)
    scored = score_round(round_, Policy(normalize=normalize), multiple_choice=multiple_choice)
    return scored.model_copy(update={"pooling_seconds": 2e-5})


def static_trace(question, round_):
    choice = round_.winner if question.choices else None
    correct = grade(question, choice=choice, value=round_.statement)
    status = "unreadable" if round_.winner is None else "ok"
    answer = Answer(status=status, value=round_.statement, choice=choice, correct=correct)
    return Trace(question=question, rounds=[round_], answer=answer)


def static_traces(count=40, models=4, samples=5, seed=0, labelled=True, normalize="classes"):
    random = np.random.default_rng(seed)
    traces = []
    for number in range(count):
        gold, options = number % 2, 2 + number % 3
        lean = random.dirichlet(np.ones(options) + 0.8 * (np.arange(options) == gold))
        draws = {}
        for model in range(models):
            drawn = random.choice(options, samples, p=random.dirichlet(3 * lean + 0.05))
            lost = random.random(samples) < (1 if random.random() < 0.05 else 0.05)
            draws[f"m{model}"] = [None if no else int(i) for i, no in zip(drawn, lost, strict=True)]
        seconds = {agent: random.random() + 0.1 for agent in draws}
        question = Question(
            id=f"q{number:03}", choices=OPTIONS[:options], answer=gold if labelled else None
        )
        round_ = make_round(draws, question.choices, normalize=normalize, seconds=seconds)
        traces.append(static_trace(question, round_))
    return traces


def graded(right, labelled=True):
    choice = 0 if right else 1
    return Answer(value=OPTIONS[choice], choice=choice, correct=bool(right) if labelled else None)


def trajectories(count=60, rounds=3, seed=0, labelled=True, skill=0.0):
    random = np.random.default_rng(seed)
    traces = []
    for number in range(count):
        doubt, made = random.random(), []
        for index in range(rounds):
            lean = [1 - 0.7 * doubt, 0.4 * doubt, 0.3 * doubt]
            draws = {agent: random.choice(3, 4, p=lean).tolist() for agent in "abc"}
            round_ = make_round(draws, ["red", "green", "blue"], multiple_choice=False)
            probe = graded(random.random() + skill > doubt, labelled)
            made.append(round_.model_copy(update={"index": index, "probe": probe}))
        question = Question(
            id=f"q{number:03}",
            text=f"Which, of {number}?",
            choices=OPTIONS,
            answer=0 if labelled else None,
        )
        traces.append(Trace(question=question, rounds=made, answer=made[-1].probe))
    return traces


def write_run(path, traces, **manifest):
    with RunWriter(path) as writer:
        writer.write_manifest(Manifest(**{"name": "made-up", **manifest}))
        for position, trace in enumerate(traces):
            writer.add_trace(trace.model_copy(update={"position": position}))
    return path


def exact_trace(id, shares, gold=0, **question):
    """A static question on which each model gave these probabilities; None for a failure."""
    question = Question(id=id, choices=OPTIONS[:2], answer=gold, **question)
    opinions = [
        Opinion(agent=agent, distribution=[share, 1 - share])
        if share is not None
        else Opinion(agent=agent, counts=[0, 0], samples=[UNREADABLE])
        for agent, share in shares.items()
    ]
    round_ = Round(classes=question.choices, opinions=opinions)
    round_ = score_round(round_, Policy(), multiple_choice=True)
    trace = Trace(question=question, rounds=[round_], answer=round_.team_answer)
    return graded_trace(trace, question)


def changed(trace, **question):
    """`trace` with these fields of its question changed."""
    return trace.model_copy(update={"question": trace.question.model_copy(update=question)})
