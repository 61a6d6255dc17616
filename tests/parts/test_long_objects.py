"""An object gets the room that it needs, and a cut loses only what came after it."""

import json

import pytest
from pydantic import BaseModel

from cusp_agents import Team, ask, field_scores, pool
from cusp_agents.langchain import ChatCusp
from cusp_agents.parts.grading import grade
from cusp_agents.parts.objects import leaves
from cusp_agents.parts.unfinished import CUT, cut_object
from cusp_agents.records import Draw, Question
from cusp_agents.testing import ScriptedBackend


class Line(BaseModel):
    name: str
    price: float


class Invoice(BaseModel):
    number: str
    lines: list[Line]
    total: float
    note: str | None = None


def invoice(lines):
    items = [{"name": f"part {number}", "price": 100.5 + number} for number in range(lines)]
    return {"number": 'A-"17"', "lines": items, "total": 9120, "note": "paid"}


def writing(value, most=10**6):
    """A model that writes `value`, three characters a token, and never more than `most`."""
    text = json.dumps(value, indent=1)

    def reply(request, _):
        room = 3 * min(request.max_tokens, most)
        status = "ok" if len(text) <= room else "cut_off"
        return Draw(text=text[:room], status=status, output_tokens=len(text[:room]) // 3)

    return ScriptedBackend(reply, model=f"writes {most}")


def team_of(**members):
    return Team.of(members, overrides={"samples": 1, "judge.kind": "exact"})


def test_no_cut_makes_up_a_value():
    text = json.dumps(value := invoice(2) | {"paid": True, "box": [[1, 22], [333, -4e5]]})
    whole = dict(leaves(value))
    for end in range(1, len(text)):
        kept = {name: leaf for name, leaf in leaves(cut_object(text[:end])) if CUT not in name}
        assert kept.items() <= whole.items()
    assert kept == whole
    assert cut_object(text) is cut_object('{"a": 1 "b": 2') is None


def test_the_limit_follows_the_schema_and_grows_on_a_cut():
    for lines, limits in ((40, 1), (90, 2)):
        model = writing(invoice(lines))
        trace = ask(
            "Read it.", scenario=team_of(a=model, b=writing(invoice(lines))), schema=Invoice
        )
        assert trace.answer.data == invoice(lines)
        assert len({request.max_tokens for request in model.requests}) == limits
        assert not trace.health.degraded


def test_what_was_whole_before_a_cut_is_kept():
    short = writing(invoice(40), most=200)
    trace = ask("Read it.", scenario=team_of(a=short, b=writing(invoice(40))), schema=Invoice)
    fields = field_scores(trace)
    assert trace.answer.data == invoice(40)
    assert [fields[name].degraded for name in ("number", "lines[3].price")] == [False, False]
    assert [fields[name].degraded for name in ("lines[39].price", "note")] == [True, True]
    assert fields["lines"].doubt == 0.5
    assert len(short.requests) == 1  # more room would not have helped


@pytest.mark.parametrize("schema", [Invoice, {"type": "object"}])
def test_an_object_that_everyone_left_unfinished_is_no_answer(schema):
    text = json.dumps(invoice(40))[:300]
    found = pool({"a": [text], "b": [text]}, schema=schema)
    assert (found.value, found.doubt, found.fields["lines"].doubt) == (None, None, None)
    assert (found.fields["lines[2].price"].value, found.fields["number"].doubt) == (102.5, 0)
    assert pool({"a": ['{"number": "7", "tot']}, schema=schema).value is None


@pytest.mark.parametrize(
    ("schema", "reply", "read"),
    [
        (Invoice, invoice(40), Invoice(**invoice(40))),
        (list[Line], {"items": invoice(2)["lines"]}, Invoice(**invoice(2)).lines),
        (
            {"type": "array", "items": Line.model_json_schema()},
            {"items": invoice(2)["lines"]},
            invoice(2)["lines"],
        ),
    ],
)
def test_structured_output_takes_lists_of_objects(schema, reply, read):
    model = ChatCusp(team_of(a=writing(reply), b=writing(reply)))
    assert model.with_structured_output(schema).invoke("Read it.") == read


def test_each_schema_of_docubench_is_drawn_whole(shared_data):
    lines = (shared_data / "documents" / "docubench.jsonl").read_text().splitlines()
    for row in map(json.loads, lines):
        team = team_of(a=writing(row["answer"]), b=writing(row["answer"]))
        answer = ask("Read it.", scenario=team, schema=row["schema"]).answer
        gold = Question(id="", answer=json.dumps(row["answer"]))
        if row["id"] == "UnG6cLfP":  # whose gold has null for a required number
            assert "there is no 'lineItems[0].ownerDeducts'" in answer.error
        else:
            assert (answer.doubt, grade(gold, choice=None, value=answer.value)) == (0, True)
