"""A small scripted study, made with documented commands alone, so that any release can run it."""

import io
import json
import random
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from PIL import Image

from cusp_agents.cli import main
from cusp_agents.testing import ScriptedBackend

COLOURS = ["red", "green", "blue"]
SKILL = {"a": 0.9, "b": 0.75, "c": 0.6}

MEMBERS = "".join(
    f'[subagents.{name}]\nbackend = "scripted"\nmodel = "{name}"\nform = "text"\n' for name in SKILL
)
SCENARIOS = {
    "static": f'kind = "static"\nsamples = 4\n{MEMBERS}',
    "trajectory": f"""rounds = 2
samples = 3
last_round = "choice"
judge.kind = "exact"
captioner = {{ backend = "scripted", model = "captioner" }}
orchestrator = {{ backend = "scripted", model = "orchestrator" }}
{MEMBERS}""",
    "weighted": f"""samples = 4
judge.kind = "exact"
[[protocol]]
asks = "question"
opinions = "exact"
weight = 1.0
[[protocol]]
asks = "question"
only_if = {{ signal = "doubt", above = 0.3 }}
weight = 0.5
{MEMBERS}""",
}


def opinion(member, question):
    """Give a member's probabilities of the colours. The first is right, and some items are hard."""
    ease = random.Random(question).random()
    chance = random.Random(f"{member} {question}")
    weights = [chance.random() ** 2 for _ in COLOURS]
    weights[0] += 3 * ease * SKILL.get(member, 0.7) ** 3
    return [round(weight / sum(weights), 3) for weight in weights]


def scripted_model(spec):
    """Make a backend whose replies depend on the question and the seed, not on the wording."""

    def reply(request, sampling):
        shares = opinion(spec.model, request.slot.item)
        if request.labels:
            return dict(zip("ABC", shares, strict=True))
        if request.slot.role == "captioner":
            return "A plain square."
        if request.slot.role == "orchestrator":
            return f"Which colour has the square, on look {request.slot.round}?"
        (choice,) = random.Random(sampling.seed).choices(range(3), shares)
        if "green" in request.prompt and "blue" in request.prompt:
            return f"Answer: {'ABC'[choice]}"
        return COLOURS[choice]

    return ScriptedBackend(reply, model=spec.model)


def write_lines(name, rows):
    Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def sampled_rows(prefix, count):
    for number in range(count):
        name = f"{prefix}{number}"
        chance = random.Random(name)
        samples = {member: chance.choices("ABC", opinion(member, name), k=5) for member in SKILL}
        question = f"Which colour has square {name}?"
        yield {"id": name, "question": question, "choices": COLOURS, "answer": "A"} | {
            "samples": samples
        }


def write_inputs():
    """Write the study's scenarios, questions and samples into the current folder."""
    for name, text in SCENARIOS.items():
        Path(f"{name}.toml").write_text(text)
    Image.new("RGB", (24, 16), "red").save("red.png")
    question = {"choices": COLOURS, "answer": "A", "image": "red.png"}
    write_lines(
        "questions.jsonl",
        (
            {"id": f"q{n}", "question": f"Which colour has square {n}?"} | question
            for n in range(40)
        ),
    )
    write_lines("samples.jsonl", sampled_rows("s", 200))
    write_lines("later.jsonl", sampled_rows("t", 60))


def cusp(command):
    """Run a command in this process, and give what it printed."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as notes:
        status = main(["--traceback", *command.split()])
    assert status == 0, notes.getvalue()
    return printed.getvalue()
