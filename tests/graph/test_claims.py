"""Cross-examination: `check`, long answers, and a round on claims in any protocol."""

import json
import re

import pytest

from cusp_agents import Team, ask, check, claim_scores, open_run, replay, run
from cusp_agents.errors import InputError, ScenarioError, ServerDown
from cusp_agents.langchain import ChatCusp
from cusp_agents.records import Draw
from cusp_agents.testing import ScriptedBackend
from tests.teams import write_questions

REPLY = "Hello! A cat sits beside a dog."
SPLIT = {
    "claims": [
        {"sentence": 2, "quote": "A cat", "claim": "There is a cat.", "opposite": "No cat."},
        {"sentence": 2, "quote": "a dog", "claim": "There is a dog.", "opposite": "No dog."},
    ],
    "no_claim": [1],
}


def sees_a_cat(statement):
    is_denial = re.search(r"(?i)\bno\b|not true", statement) is not None
    return "true" if ("dog" not in statement) != is_denial else "false"


def member(verdict=sees_a_cat, split=SPLIT, writes=REPLY):
    def script(request, sampling):
        prompt = request.prompt
        if prompt.startswith("Split a reply"):
            return json.dumps(split)
        if "Check each statement" in prompt:
            listed = re.findall(r'^(\d+)\. (".*")$', prompt, re.MULTILINE)
            return json.dumps({number: verdict(json.loads(text)) for number, text in listed})
        if "A. yes" in prompt:
            return "A" if verdict(re.search("Question: (.*)", prompt)[1]) == "true" else "B"
        return writes

    return ScriptedBackend(script)


def team(*members, **settings):
    return Team.of(dict(zip("abc", members, strict=False)), overrides={"samples": 3, **settings})


def test_each_claim_has_its_place_and_its_scores(picture):
    first, second = member(), member()
    result = check(REPLY, "What is there?", picture, scenario=team(first, second))
    cat, dog = result.claims
    assert [REPLY[each.start : each.end] for each in result.claims] == ["A cat", "a dog"]
    assert (cat.doubt, cat.supported, dog.doubt, dog.dissenters) == (0, True, 1, ["a", "b"])
    assert (result.doubt, result.doubtful, result.degraded) == (1, [dog], False)
    # One member splits, without the picture, and each is then asked once, without the reply.
    assert [len(request.images) for request in first.requests] == [0, 1]
    (request,) = second.requests
    assert "sits" not in request.prompt


def test_a_member_that_says_yes_to_everything_shows_nothing():
    yes = team(member(lambda _: "true"), member(lambda _: "true"))
    result = check(REPLY, scenario=yes)
    assert [(each.doubt, each.supported) for each in result.claims] == [(0.5, False)] * 2
    one_sided = yes.changed({"protocol": [{"asks": "claims", "opposites": False}]})
    assert check(REPLY, scenario=one_sided).doubt == 0


def test_a_no_to_the_opposite_does_not_vouch_for_a_claim():
    naysayers = [member(lambda _: "false") for _ in "ab"]
    assert [each.doubt for each in check(REPLY, scenario=team(*naysayers)).claims] == [1, 1]


def test_members_in_conflict_give_an_even_split_and_a_high_d():
    contrary = member(lambda text: "false" if sees_a_cat(text) == "true" else "true")
    cat, _ = check(REPLY, scenario=team(member(), contrary)).claims
    assert (cat.doubt, cat.conflict, cat.dissenters, cat.supported) == (0.5, 1, ["b"], False)


@pytest.mark.parametrize("verdict", ["unknown", "perhaps"])
def test_a_claim_that_nobody_confirms_is_doubtful(verdict):
    unsure = [member(lambda text: verdict if "dog" in text else sees_a_cat(text)) for _ in "ab"]
    assert [each.doubt for each in check(REPLY, scenario=team(*unsure)).claims] == [0, 1]


@pytest.mark.parametrize(
    ("split", "texts"),
    [
        ({"claims": SPLIT["claims"][:1]}, ["Hello!", "There is a cat."]),
        ({"claims": [{"sentence": 2}], "no_claim": [1]}, ["A cat sits beside a dog."]),
        ({"claims": [], "no_claim": [1, 2]}, ["Hello", "A cat sits", "beside a dog"]),
        ("no JSON", ["Hello", "A cat sits", "beside a dog"]),
    ],
)
def test_what_the_splitter_passes_over_is_still_checked(split, texts):
    result = check(REPLY, scenario=team(member(split=split), member()))
    assert [each.text for each in result.claims] == texts


def test_a_figure_that_the_splitter_drops_is_still_checked():
    reply = "Hello! A cat sits beside a dog that cost $500."
    result = check(reply, scenario=team(member(), member()))
    assert reply[7:] in [each.text for each in result.claims]


def test_small_members_are_asked_one_statement_at_a_time():
    small = member()
    result = check("There is a cat and a dog.", scenario=team(small, member(), profile="small"))
    assert {each.text: each.doubt for each in result.claims} == {"a cat": 0, "a dog": 1}
    assert [bool(request.labels) for request in small.requests] == [True] * 4


def test_a_member_that_cannot_write_the_list_is_asked_one_by_one():
    able = member()

    def script(request, sampling):
        return "Sure!" if request.schema else able._script(request, sampling)

    result = check(REPLY, scenario=team(member(), ScriptedBackend(script)))
    assert ([each.doubt for each in result.claims], result.degraded) == ([0, 1], False)


def test_an_outage_degrades_the_check():
    down = ScriptedBackend(ServerDown("down"))
    result = check("There is a cat.", scenario=team(down, member()))
    assert (result.doubt, result.degraded, result.supported) == (0, True, False)


def test_one_member_writes_a_long_answer_and_the_team_checks_it(picture):
    writer, other = member(), member(writes="Something else.")
    trace = ask("Describe it.", picture, scenario=team(other, writer, writer="b"), long=True)
    assert (trace.answer.value, trace.answer.doubt, trace.answer.data) == (REPLY, 1, None)
    assert [each.supported for each in claim_scores(trace)] == [True, False]
    assert writer.requests[0].prompt == "Describe it."


def test_the_next_member_writes_if_the_first_cannot():
    cut = Draw(status="cut_off", text="There is a cat. There is a d")
    members = member(writes="I'm sorry, I can't help with that."), member(writes=cut)
    assert ask("Describe it.", scenario=team(*members), long=True).answer.value == "There is a cat."
    assert (
        "no member could write" in ask("Describe it.", scenario=team(members[0]), long=True).error
    )


def test_support_can_come_from_the_members_own_replies():
    members = [member(writes="There is a cat.") for _ in "ab"]
    settings = {"support": "replies", "judge.kind": "exact"}
    result = check("There is a cat and a dog.", "What?", scenario=team(*members, **settings))
    assert [each.text for each in result.doubtful] == ["a dog"]


def test_a_long_run_is_stored_and_replays_without_a_model(tmp_path):
    data = write_questions(tmp_path / "data", 2, choices=[], answer=None)
    members = member(), member(lambda _: "true")
    stored = run(team(*members, long=True), data=data, out=tmp_path / "run")
    assert [each.doubt for each in claim_scores(open_run(stored.path).trace("q1"))] == [0.25, 0.75]
    alone = replay(stored.path, tmp_path / "alone", models=["a"]).trace("q1")
    assert [each.doubt for each in claim_scores(alone)] == [0, 1]


def test_any_protocol_can_examine_what_was_handed_back():
    protocol = [
        {"asks": "evidence", "hand_back": "separate"},
        {"asks": "claims", "examines": "handed_back"},
    ]
    members = member(writes="I can see a cat here."), member(writes="I can see a dog here.")
    trace = ask("What is it?", scenario=team(*members, protocol=protocol))
    (first,) = trace.rounds
    assert first.handed_back == ["I can see a cat here"]
    assert [*first.examination.claim_doubts.values()] == [0, 1]
    assert trace.answer == first.team_answer


def test_the_chat_model_says_which_form_it_gives():
    long = ChatCusp(team(member(), member()), long=True).invoke("Describe it.")
    scores = long.response_metadata["cusp"]
    assert (long.text, scores["form"], scores["doubt"]) == (REPLY, "long", 1)
    assert [claim["supported"] for claim in scores["claims"]] == [True, False]
    short = ChatCusp(team(member(), member())).invoke("Describe it.")
    assert short.response_metadata["cusp"]["form"] == "short"


def test_settings_that_do_not_go_with_a_long_answer_are_refused():
    with pytest.raises(InputError, match="no choices"):
        ask("Which?", choices=["x", "y"], scenario=team(member()), long=True)
    with pytest.raises(ScenarioError, match="no subagent"):
        team(member(), writer="z")


@pytest.fixture
def models(monkeypatch):
    from cusp_agents.backends import BACKENDS

    monkeypatch.setitem(BACKENDS._registered, "scripted", lambda spec: member())
    return "--model", "scripted:a", "--model", "scripted:b"


def test_the_commands_show_which_claims_not_to_trust(cusp, models, picture):
    status, printed, _ = cusp("check", REPLY, "--image", picture, *models)
    assert (status, "A cat sits beside ⟦a dog⟧." in printed) == (0, True)
    found = json.loads(cusp("check", REPLY, "--json", *models)[1])
    assert (found["supported"], [each["start"] for each in found["claims"]]) == (False, [7, 25])
    _, printed, notes = cusp("ask", "Summarise this chart.", "--long", *models)
    assert ("⟦a dog⟧" in printed, "--long" in notes) == (True, False)
    assert "a few words" in cusp("ask", "Summarise this chart.", *models)[2]
