"""Runs of every kind that the viewer must show, each made when it is first asked for."""

import random
from functools import cached_property

from cusp_agents import calibrate, open_run, run
from cusp_agents.records import Draw
from cusp_agents.testing import ScriptedBackend
from tests.evaluation.runs import changed, static_traces, write_run
from tests.graph.test_selective import CASCADE, member, team_of
from tests.runner import test_structured as structured
from tests.servers.programs import REPOSITORY
from tests.teams import scripted_team, write_questions


def unreliable(request, sampling):
    """Often unreadable. Member c is down on every eighth question, and all are on q7."""
    item, agent = request.slot.item, request.slot.agent
    if item == "q7" or (agent == "c" and int(item[1:]) % 8 == 0):
        return Draw(status="failed", error="the server is down")
    lean = random.Random(item).random()
    replies = ["Answer: A", "Answer: B", "Answer: C", "Hmm."]
    weights = [1, 1.5 * lean, lean, 4 * (agent == "b" and lean > 0.7)]
    return random.Random(f"{item} {agent} {sampling.seed}").choices(replies, weights)[0]


def unreliable_team(**settings):
    models = {f"subagents.{name}": ScriptedBackend(unreliable, model=name) for name in "abc"}
    return scripted_team(models, kind="static", **settings)


def wavering(request, sampling):
    """A member of `selective` that is sure of the odd questions."""
    sure = int(request.slot.item[1:]) % 2
    belief = {"red": 9, "blue": 1} if sure else {"red": 4, "blue": 5}
    return member(belief, {"red": 1})._script(request, sampling)


class Runs:
    def __init__(self, folder):
        self.folder = folder

    def make(self, name, team, count, **fields):
        data = write_questions(self.folder / f"{name}-data", count, **fields)
        return run(team, data=data, out=self.folder / name)

    def of_graph(self, name):
        return self.make(name, scripted_team(graph=f"{REPOSITORY}/graphs/{name}.py:build"), 1)

    @cached_property
    def stored(self):
        return self.make("stored", scripted_team(), 12)

    @cached_property
    def unreliable(self):
        return self.make("unreliable", unreliable_team(), 32)

    @cached_property
    def gated(self):
        """The twin of `unreliable`, behind a gate."""
        gate = calibrate(self.unreliable, 0.95).gate.model_copy(update={"threshold": 0.45})
        gate.save(file := self.folder / "gate.json")
        return self.make("gated", unreliable_team(gate={"file": str(file)}), 32)

    @cached_property
    def carried(self):
        return self.make("carried", scripted_team(rounds=2, carry=3, last_round="choice"), 4)

    @cached_property
    def selective(self):
        return self.make("selective", team_of({n: ScriptedBackend(wavering) for n in "ab"}), 4)

    @cached_property
    def fitted(self):
        members = {name: ScriptedBackend(wavering) for name in "abc"}
        return self.make("fitted", team_of(members, {"fit": CASCADE.model_dump(mode="json")}), 4)

    @cached_property
    def receipts(self):
        return self.make("receipts", structured.team_of(), 6, choices=None, answer=structured.GOLD)

    @cached_property
    def crowded(self):
        """Eight models with long names."""
        traces = []
        for number, trace in enumerate(static_traces(50, models=8)):
            fields = {"ward": ["east", "west wing"][number % 2], "age": 20 + number % 50}
            text = changed(trace, text=f"Plant {number}?", metadata=fields).model_dump_json()
            for model in range(8):
                text = text.replace(f'"m{model}"', f'"vision-model-{model}-instruct"')
            traces.append(trace.model_validate_json(text))
        return open_run(write_run(self.folder / "crowded", traces, kind="static"))
