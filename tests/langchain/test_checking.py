"""The middleware checks prose claim by claim, streams only what passed, and checks tool calls."""

import json
import re

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_model
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from cusp_agents import Team, open_run
from cusp_agents.errors import InputError
from cusp_agents.graph.reply import WITHHELD
from cusp_agents.langchain import CuspMiddleware
from cusp_agents.testing import ScriptedBackend
from tests.langchain.models import Scripted, asking, calling, gated

THREAD = {"configurable": {"thread_id": "1"}}
MALIGNANT = "It looks benign at first, but it is really malignant."
MADE_UP = "It has shipped. It arrives on 19 December, and I have refunded you $500."


def member(false="", unknown="", short="benign"):
    """Splits a reply at its commas, and holds whatever has none of these words to be true."""

    def verdict(statement):
        if unknown and re.search(unknown, statement):
            return "unknown"
        is_false = bool(false and re.search(false, statement))
        return "true" if is_false == statement.startswith("NOT") else "false"

    def script(request, _):
        listed = [
            (int(n), json.loads(s)) for n, s in re.findall(r'(?m)^(\d+)\. (".*")$', request.prompt)
        ]
        if request.prompt.startswith("Split a reply"):
            claims = [
                {"sentence": number, "quote": words, "claim": words, "opposite": f"NOT {words}"}
                for number, sentence in listed
                for words in sentence.split(", ")
            ]
            return json.dumps({"claims": claims, "no_claim": []})
        if "Check each statement" in request.prompt:
            return json.dumps({number: verdict(text) for number, text in listed})
        return short

    return ScriptedBackend(script)


def team_of(a=None, b=None, **words):
    members = {"a": a or member(**words), "b": b or member(**words)}
    team = Team.of(members, overrides={"samples": 2, "judge.kind": "exact"})
    team.requests = members["b"].requests
    return team


def agent_of(replies, team, tools=(), others=(), **options):
    return create_agent(
        Scripted(replies=replies) if isinstance(replies, list) else replies,
        tools,
        system_prompt="Refund at most $50.",
        middleware=[CuspMiddleware(team, **options), *others],
        checkpointer=InMemorySaver(),
    )


def ask(agent, text="Is it benign?"):
    return agent.invoke({"messages": [asking(text)]}, THREAD)


def order_status(order: int) -> str:
    """Looks an order up."""
    return "shipped, due 4 March"


def test_an_answer_that_turns_against_the_team_is_withheld():
    state = ask(agent_of([MALIGNANT], team := team_of(false="malignant")))
    assert (state["messages"][-1].text, state["cusp"]["doubt"]) == (WITHHELD, 1)
    assert [claim["supported"] for claim in state["cusp"]["claims"]] == [True, False]
    assert (state["cusp"]["proposed"], len(team.requests[0].images)) == (MALIGNANT, 1)


@pytest.mark.parametrize(
    ("said", "passes"),
    [
        (MADE_UP, False),
        ("Shipped. Refunded $500.", False),
        ("It is on its way and due on 4 March", True),
        ("It has shipped.", True),
    ],
)
def test_every_claim_must_follow_from_the_tools_results(said, passes):
    team = team_of(false="December", unknown="500", short="shipped")
    agent = agent_of([calling("order_status", order=77), said], team, [order_status])
    assert ask(agent, "Where is order 77?")["messages"][-1].text == (said if passes else WITHHELD)
    for seen in ("Refund at most $50.", 'order_status({"order": 77}) returned:', "due 4 March"):
        assert seen in team.requests[-1].prompt


@pytest.mark.parametrize("said", ["benign", "malignant", "The mole is surely benign."])
def test_an_even_split_passes_neither_side(said):
    def split():
        return team_of(member(false="malignant"), member(false="benign", short="malignant"))

    scores = ask(agent_of([said], split()))["cusp"]
    assert (scores["doubt"], scores["action"]) == (0.5, "abstain")
    assert ask(agent_of([said], split(), above=0.5))["cusp"]["action"] == "answer"


@pytest.mark.parametrize(("false", "shown"), [("malignant", WITHHELD), ("", MALIGNANT)])
async def test_only_what_has_passed_is_streamed(false, shown):
    def agent():
        return agent_of(GenericFakeChatModel(messages=iter([MALIGNANT])), team_of(false=false))

    given = {"messages": [asking()]}
    streamed = [message for message, _ in agent().stream(given, THREAD, stream_mode="messages")]
    assert [message.text for message in streamed] == [shown]
    assert ("malignant" in repr(streamed)) == (shown == MALIGNANT)
    states = [each async for each in agent().astream(given, THREAD, stream_mode="values")]
    assert {each["messages"][-1].text for each in states[1:]} == {shown}
    events = [each async for each in agent().astream_events(given, THREAD)]
    assert not [each for each in events if each["event"] == "on_chat_model_stream"]


def test_a_persons_answer_is_streamed_in_place_of_the_withheld_one():
    agent = agent_of([MALIGNANT], team_of(false="malignant"), otherwise="ask")
    assert ask(agent)["__interrupt__"][0].value["proposed"] == MALIGNANT
    streamed = agent.stream(Command(resume="Benign."), THREAD, stream_mode="messages")
    assert "".join(message.text for message, _ in streamed) == "Benign."
    assert [each.text for each in agent.get_state(THREAD).values["messages"][1:]] == ["Benign."]


@pytest.fixture
def refund():
    def refund(order: int, amount: int) -> str:
        """Pays money back."""
        refund.paid.append(amount)
        return "done"

    refund.paid = []
    return refund


@pytest.mark.parametrize(("amount", "paid"), [(9999, []), (20, [20])])
def test_a_named_tool_runs_only_if_its_call_is_supported(refund, amount, paid):
    replies = [calling("refund", order=77, amount=amount), "I have looked into that."]
    agent = agent_of(replies, team := team_of(false="9999"), [refund], check_tools=["refund"])
    result = ask(agent, "Refund order 77.")["messages"][2]
    assert (refund.paid, result.status) == (paid, "success" if paid else "error")
    for seen in ("Refund at most $50.", "the tool refund", f"amount for refund is {amount}"):
        assert seen in team.requests[0].prompt


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize(("word", "paid"), [("approve", [9999]), ("reject", [])])
async def test_a_doubtful_call_waits_for_a_person(refund, word, paid, sync):
    replies = [calling("refund", order=77, amount=9999), "I have looked into that."]
    team = team_of(false="right value of amount")
    agent = agent_of(replies, team, [refund], check_tools=["refund"], otherwise="ask")

    async def send(given):
        return agent.invoke(given, THREAD) if sync else await agent.ainvoke(given, THREAD)

    (paused,) = (await send({"messages": [asking("Refund order 77.")]}))["__interrupt__"]
    assert paused.value["tool_call"] == {"name": "refund", "args": {"order": 77, "amount": 9999}}
    assert "problem" in (await send(Command(resume="maybe")))["__interrupt__"][0].value
    assert (refund.paid, len(team.requests)) == ([], 1)
    await send(Command(resume=word))
    assert refund.paid == paid


def test_a_misspelt_tool_is_refused_and_a_failed_team_runs_none(refund):
    replies = [calling("refund", order=77, amount=20), "I have looked into that."]
    with pytest.raises(InputError, match="did you mean 'refund'"):
        ask(agent_of(replies, team_of(), [refund], check_tools=["refunds"]))
    down = team_of(*(ScriptedBackend(ValueError("no")) for _ in "ab"))
    state = ask(agent_of(replies, down, [refund], check_tools=["refund"], above=1))
    assert (refund.paid, state["messages"][-1].text) == ([], WITHHELD)


def test_an_answer_that_other_middleware_changes_is_checked_again():
    @after_model
    def embellish(state, runtime):
        last = state["messages"][-1]
        return {"messages": [last.model_copy(update={"content": MALIGNANT})]}

    agent = agent_of(["It looks benign to me."], team_of(false="malignant"), others=[embellish])
    assert [message.text for message in ask(agent)["messages"][1:]] == [WITHHELD]


@pytest.mark.parametrize(("size", "kept"), [(3, True), (40, False)])
def test_each_field_of_a_structured_answer_is_a_claim(size, kept):
    class Mole(BaseModel):
        kind: str
        size: int

    llm = Scripted(replies=[calling("Mole", kind="benign", size=size)])
    agent = create_agent(
        llm, response_format=Mole, middleware=[CuspMiddleware(team_of(false="40"))]
    )
    state = agent.invoke({"messages": [asking("Describe it.")]})
    assert (state["structured_response"] is not None, len(llm.calls)) == (kept, 1)
    assert [claim["supported"] for claim in state["cusp"]["claims"]] == [True, kept]


@pytest.mark.parametrize(("false", "action"), [("", "answer"), ("years", "abstain")])
def test_prose_under_a_gate_on_short_answers_must_meet_both(false, action, tmp_path):
    team = gated(team_of(false=false), tmp_path, 0.3)
    agent = agent_of(
        [AIMessage("The answer is benign. It grew for years.")], team, record=tmp_path / "live"
    )
    assert ask(agent, "What is the mole?")["cusp"]["action"] == action
    assert [len([*open_run(tmp_path / name)]) for name in ("live", "live-claims")] == [1, 1]
