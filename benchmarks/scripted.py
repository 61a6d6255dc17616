"""Scripted models and questions, for benchmarks of the framework's own cost.

python -m benchmarks.scripted DATA RUN    runs the paper's protocol on them
"""

import json
import random
import sys
from pathlib import Path

from PIL import Image

from cusp_agents import Scenario, Team, run
from cusp_agents.backends import Request
from cusp_agents.records import Draw, ModelInfo

OPTIONS = ["red", "green", "blue", "grey"]


def reply(prompt: str, seed: int) -> str:
    """Something that each role could have said."""
    chance = random.Random(seed)
    if "Answer with the letter" in prompt:
        return f"Answer: {chance.choices('AB', [2, 1])[0]}"
    if "Problem:" in prompt:
        return f"What colour is part {seed}?"
    return f"It is {chance.choices(OPTIONS, [8, 4, 2, 1])[0]}."


def scenario(model: dict[str, object], in_flight: int) -> Scenario:
    """Three subagents, three rounds and ten samples, with `model` in every role."""
    subagents = {name: {**model, "form": "text"} for name in "abc"}
    roles = {"captioner": model, "orchestrator": model, "subagents": subagents}
    return Scenario.model_validate({**roles, "in_flight": in_flight})


def write_questions(folder: Path, count: int) -> Path:
    """A file of so many questions about one picture."""
    Image.new("RGB", (64, 64), "red").save(folder / "red.png")
    row = {"question": "Which colour?", "choices": OPTIONS, "answer": "A", "image": "red.png"}
    path = folder / f"questions-{count}.jsonl"
    path.write_text("".join(json.dumps({"id": id, **row}) + "\n" for id in range(count)))
    return path


class Instant:
    """A backend that answers at once and keeps nothing."""

    batch_size = concurrency = 64

    async def draw(self, request: Request) -> list[Draw]:
        return [Draw(text=reply(request.prompt, sampling.seed)) for sampling in request.draws]

    async def describe(self) -> ModelInfo:
        return ModelInfo(backend="scripted", model="instant")

    async def aclose(self) -> None:
        """There is nothing to release."""


if __name__ == "__main__":
    settings = scenario({"model": "instant"}, in_flight=4)
    team = Team(settings, models={table: Instant() for table in settings.model_specs()})
    run(team, data=sys.argv[1], out=sys.argv[2])
