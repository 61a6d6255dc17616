"""The model behind a name changes. Gates, the cache, resuming and recorded runs all notice."""

import itertools
import logging

import pytest

from cusp_agents import ask, build_graph, calibrate, doctor, open_run, run
from cusp_agents.calibration.sets import calibrate_sets
from cusp_agents.errors import InputError, RunError
from cusp_agents.graph import Team, trace_of
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.runner import Observer
from cusp_agents.scenario import Scenario, load_scenario
from cusp_agents.store import Label, add_labels
from cusp_agents.store.bills import bill_of
from cusp_agents.testing import ScriptedBackend
from tests.loopback import Fault
from tests.teams import COLOURS, write_questions

LABELLED = 30  # enough to certify a risk of 0.3
QUESTION = {"question": "Which colour?", "choices": COLOURS}


class Provider:
    """Serves one name. Its first version is always right, and the second surely wrong."""

    def __init__(self, server, kind):
        self._server, self._machines = server, itertools.count()
        self.table = server.model(kind, model="m", form="text")
        self.serve(1)

    def serve(self, version):
        def reply(body):
            served = {"model": f"m-v{version}", "system_fingerprint": f"fp{next(self._machines)}"}
            return Fault(content=f"Answer: {'AB'[version - 1]}", logprobs=None, beside=served)

        self._server.digest, self._server.always = f"m-v{version}", reply

    def scenario(self, **changes):
        table = {"kind": "static", "samples": 2, "subagents": {"a": self.table}}
        return load_scenario(Scenario.model_validate(table), changes)


@pytest.fixture(params=["openai", "ollama", "chat-openai"])
def provider(request, server):
    return Provider(server, request.param)


@pytest.fixture
def hosted(server):
    return Provider(server, "openai")


@pytest.fixture
def data(tmp_path):
    return write_questions(tmp_path / "data", LABELLED)


def gate_from(stored, tmp_path):
    calibrate(stored, risk=0.3).gate.save(path := tmp_path / "gate.json")
    return {"gate.file": str(path)}


def test_a_graph_that_is_serving_accepts_nothing_after_a_swap(provider, data, tmp_path):
    gate = gate_from(run(provider.scenario(), data=data, out=tmp_path / "run"), tmp_path)
    graph = build_graph(provider.scenario(**gate))
    assert graph.invoke(QUESTION)["decision"]["action"] == "answer"  # on yet another machine
    provider.serve(2)
    after = trace_of(graph.invoke(QUESTION))
    assert (after.answer, "'m' is served by m-v2 in place of m-v1" in after.decision.reason) == (
        None,
        True,
    )
    provider.serve(1)
    assert graph.invoke(QUESTION)["decision"]["action"] == "answer"


def test_ask_and_run_accept_nothing_unless_changes_are_allowed(hosted, data, tmp_path):
    gate = gate_from(run(hosted.scenario(), data=data, out=tmp_path / "run"), tmp_path)
    hosted.serve(2)
    gated = run(hosted.scenario(**gate), data=data, limit=3, out=tmp_path / "gated")
    asked = ask("Which?", choices=COLOURS, scenario=hosted.scenario(**gate))
    assert all("m-v2" in trace.decision.reason for trace in [*gated, asked])
    allowed = hosted.scenario(**gate, allow_changes=True)
    assert ask("Which?", choices=COLOURS, scenario=allowed).decision.action == "answer"


@pytest.mark.parametrize("kind", ["openai", "ollama"])
def test_a_gate_from_a_recorded_run_holds_for_its_latest_version_alone(server, kind, tmp_path):
    provider, live = Provider(server, kind), tmp_path / "live"
    graph = build_graph(provider.scenario(), record=live)

    def answer(numbers):
        for n in numbers:
            graph.invoke({"id": f"q{n}", "question": f"Square {n}?", "choices": COLOURS})
        add_labels(live, [Label(id=f"q{n}", answer=0) for n in numbers])

    provider.serve(2)
    answer(range(3))
    provider.serve(1)
    answer(range(3, 3 + LABELLED))
    assert "m-v1 in place of m-v2" in open_run(live).manifest.notes[-1]
    assert calibrate(live, risk=0.3).superseded == 3
    gated = build_graph(provider.scenario(**gate_from(live, tmp_path)))
    assert gated.invoke(QUESTION)["decision"]["action"] == "answer"
    provider.serve(2)
    assert "m-v2 in place of m-v1" in gated.invoke(QUESTION)["decision"]["reason"]


def test_a_backend_of_ones_own_is_known_by_its_revision(data, tmp_path):
    class Own(ScriptedBackend):
        revision = "r1"

        async def describe(self):
            return ModelInfo(backend="own", model="own", revision=self.revision)

    own = Own(lambda request, sampling: Draw(text="Answer: A"), model="own")
    stored = run(Team.of({"a": own}), data=data, out=tmp_path / "run")
    graph = build_graph(Team.of({"a": own}, overrides=gate_from(stored, tmp_path)))
    assert graph.invoke(QUESTION)["decision"]["action"] == "answer"
    own.revision = "r2"
    assert "r2 in place of r1" in graph.invoke(QUESTION)["decision"]["reason"]


def test_the_cache_serves_no_draw_of_the_old_version(provider, data, tmp_path):
    def again(name):
        cached = provider.scenario(cache=str(tmp_path / "cache"))
        stored = run(cached, data=data, limit=2, out=tmp_path / name)
        return {trace.answer.choice for trace in stored}, bill_of(stored).reused.draws > 0

    assert [again("first"), again("second")] == [({0}, False), ({0}, True)]
    provider.serve(2)
    assert again("third") == ({1}, False)


def test_a_resumed_run_mixes_no_versions_unless_that_is_allowed(provider, data, tmp_path):
    out = tmp_path / "run"
    run(provider.scenario(), data=data, limit=2, out=out)
    provider.serve(2)
    with pytest.raises(RunError, match=r"m-v2.*--allow-changes"):
        run(provider.scenario(), data=data, limit=4, out=out)
    provider.serve(1)
    assert {t.answer.choice for t in run(provider.scenario(), data=data, limit=4, out=out)} == {0}
    provider.serve(2)
    mixed = run(provider.scenario(allow_changes=True), data=data, limit=6, out=out)
    assert "m-v2" in mixed.manifest.allowed_changes[0]


def test_answer_sets_rule_nothing_out_after_a_swap(hosted, data, tmp_path):
    sets = calibrate_sets(run(hosted.scenario(), data=data, out=tmp_path / "run"), risk=0.2).sets
    assert sets(ask("Which?", choices=COLOURS, scenario=hosted.scenario())) == ["red"]
    hosted.serve(2)
    assert sets(ask("Which?", choices=COLOURS, scenario=hosted.scenario())) == COLOURS


def test_labels_of_an_earlier_version_alone_make_no_gate(hosted, tmp_path):
    graph = build_graph(hosted.scenario(), record=tmp_path / "live")
    graph.invoke({"id": "old", **QUESTION})
    hosted.serve(2)
    for _ in range(2):
        graph.invoke(QUESTION)
    add_labels(tmp_path / "live", [Label(id="old", answer=0)])
    with pytest.raises(InputError, match="has changed since"):
        calibrate(tmp_path / "live")


@pytest.mark.parametrize("calibrated", ["with options", "without options"])
def test_a_gate_accepts_no_other_kind_of_question(server, tmp_path, calibrated):
    provider = Provider(server, "openai")
    server.always = lambda body: Fault(content="red", logprobs=None)
    kinds = {"with options": COLOURS, "without options": []}
    data = write_questions(tmp_path / "d", LABELLED, choices=kinds[calibrated], answer="red")
    gate = gate_from(run(provider.scenario(), data=data, out=tmp_path / "run"), tmp_path)
    for kind, choices in kinds.items():
        reason = ask("Which?", choices=choices, scenario=provider.scenario(**gate)).decision.reason
        assert reason is None if kind == calibrated else calibrated in reason


def test_what_was_learnt_is_said_once_everywhere(hosted, server, data, tmp_path, caplog):
    answers, said = server.always, []
    refusal = Fault(400, {"error": "Unknown name 'seed'"})
    server.always = lambda body: refusal if "seed" in body else answers(body)
    note = "'m' refuses seed, so that is left out"

    class Listening(Observer):
        note = staticmethod(said.append)

    run(hosted.scenario(), data=data, limit=2, out=tmp_path / "run", observer=Listening())
    ask("Which?", choices=COLOURS, scenario=hosted.scenario(), observer=Listening())
    assert said.count(note) == 2
    assert note in run(hosted.scenario(), data=data, limit=2, out=tmp_path / "run").manifest.notes
    assert note in doctor(hosted.scenario())[0].warnings
    graph = build_graph(hosted.scenario())
    with caplog.at_level(logging.WARNING):
        graph.invoke(QUESTION), graph.invoke(QUESTION)
    assert caplog.messages.count(note) == 1


def test_a_reasoning_model_whose_chains_split_is_in_doubt(server):
    def reply(body):
        letter = "AB"[len(server.bodies) % 2]
        sure = {"token": letter, "logprob": 0.0}
        logprobs = {"content": [{**sure, "top_logprobs": [sure, {"token": "C", "logprob": -20}]}]}
        return Fault(content=letter, thought=f"Hm, {letter}.", logprobs=logprobs)

    server.always = reply
    member = server.model("openai", model="m", form="text", concurrency=1)
    table = {"kind": "static", "opinions": "auto", "subagents": {"a": member}}
    trace = ask("Which?", choices=COLOURS, scenario=Scenario.model_validate(table))
    assert trace.answer.doubt > 0.3
