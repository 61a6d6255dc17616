"""Scripted teams, and questions for them. A reply depends on its request and its seed alone."""

import json
import random
import re

from PIL import Image

from cusp_agents import Team
from cusp_agents.scenario import Scenario
from cusp_agents.testing import ScriptedBackend, ScriptedJudge

COLOURS = ["red", "green", "blue"]
CLAIMS = ["It is red.", "The thing is red.", "It is green.", "It is blue."]


def seeded_reply(prompt, seed):
    chance = random.Random(f"{seed} {prompt}")
    if "Answer with the letter" in prompt:
        lean = random.Random(prompt).random() ** 3
        return f"Answer: {chance.choices('ABC', [1, 2 * lean, lean])[0]}"
    if "Describe this image" in prompt:
        return "A plain square."
    if "Problem:" in prompt:
        return f"What colour is part {chance.randrange(10**6)}?"
    if "what each answer means" in prompt:
        return json.dumps(dict(re.findall(r'^(\d+)\. ".*?(\w*)\.?"$', prompt, re.MULTILINE)))
    if '"entails"' in prompt:
        return json.dumps({"entails": prompt.count(" red") == 2})
    claim = chance.choices(CLAIMS, [5, 3, 2, 1])[0]
    return json.dumps({"claim": claim}) if '"claim"' in prompt else claim


def seeded(request, sampling):
    return seeded_reply(request.prompt, sampling.seed)


def same_colour(premise, hypothesis):
    return premise.split()[-1] == hypothesis.split()[-1]


def scenario_table(model=None, **settings):
    model = model or {}
    return {
        "name": "scripted",
        "samples": 4,
        "captioner": {"model": "captioner", **model},
        "orchestrator": {"model": "orchestrator", **model},
        "subagents": {name: {"model": name, "form": "text", **model} for name in "abc"},
        **settings,
    }


def scripted_team(models=None, subagents=None, judge=None, **settings):
    """A team whose backends are in its `scripts`, by table."""
    scenario = Scenario.model_validate(scenario_table(**settings))
    scripts = {t: ScriptedBackend(seeded, model=s.model) for t, s in scenario.model_specs().items()}
    if scenario.judge.member:
        del scripts["judge"]
    scripts |= models or {}
    judge = judge or ScriptedJudge(same_colour)
    team = Team(scenario, models=scripts, subagents=subagents, judge=judge)
    team.scripts = scripts
    return team


def requests_of(team):
    return [request for backend in team.scripts.values() for request in backend.requests]


def write_questions(folder, count, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    for colour in COLOURS:
        Image.new("RGB", (24, 16), colour).save(folder / f"{colour}.png")
    rows = [
        {
            "id": f"q{number}",
            "question": f"Which colour has square {number}?",
            "choices": COLOURS,
            "answer": "A",
            "image": f"{COLOURS[number % 3]}.png",
            "subject": ["art", "optics"][number % 2],
            **fields,
        }
        for number in range(count)
    ]
    path = folder / "questions.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def write_scenario(path, table):
    """`table` as TOML, with dotted keys."""

    def lines(table, prefix=""):
        for key, value in table.items():
            if isinstance(value, dict):
                yield from lines(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key} = {json.dumps(value)}\n"

    path.write_text("".join(lines(table)))
    return path


def timeless(value):
    """A record, or a run's traces, without what depends on the clock."""
    if hasattr(value, "model_dump"):
        return timeless(value.model_dump())
    if isinstance(value, dict):
        return {key: timeless(inner) for key, inner in value.items() if "seconds" not in str(key)}
    if isinstance(value, list) or hasattr(value, "traces"):
        return [timeless(inner) for inner in value]
    return value


def stored_draws(run, ids):
    """Each stored draw's place, once for each time that it was stored."""
    return [
        (item, event.slot.role, event.slot.agent, event.slot.round, number)
        for item in ids
        for event in run.events(item)
        if event.type == "call"
        for number in event.draws
    ]
