import datetime
import json
from typing import Literal

import pytest
from pydantic import BaseModel, model_validator

from cusp_agents import pool
from cusp_agents.errors import InputError
from cusp_agents.parts.grading import grade
from cusp_agents.parts.schemas import strict_schema
from cusp_agents.records import Question
from cusp_agents.testing import ScriptedJudge


class Line(BaseModel):
    name: str
    price: float


class Bill(BaseModel):
    lines: list[Line]
    payer: Line | None = None
    currency: Literal["EUR", "USD"] = "EUR"


TEA, BUN, PIE = ({"name": name, "price": n} for n, name in enumerate(["tea", "bun", "pie"], 1))


def of(kind):
    return {"type": "object", "properties": {"x": kind}, "required": ["x"]}


def test_a_line_that_is_left_out_or_moved_shifts_no_other():
    lists = {"a": [TEA, BUN, PIE], "b": [PIE, TEA, BUN], "c": [BUN, PIE], "d": [TEA, BUN, PIE]}
    found = pool({agent: [{"lines": own}] for agent, own in lists.items()}, schema=Bill)
    assert found.value == Bill(lines=[TEA, BUN, PIE])
    doubted = {name: each.dissenters for name, each in found.fields.items() if each.doubt}
    assert doubted == {"lines": ["c"], "lines[0].name": ["c"], "lines[0].price": ["c"]}
    assert (found.doubt, found.degraded, len(found.round.classes)) == (0.25, False, 2)


@pytest.mark.parametrize(
    ("kind", "a", "b", "value", "doubt"),
    [
        ({"type": "number"}, "$1,200.50", 1200.5, 1200.5, 0),
        ({"type": "integer"}, "three", 3.0, 3, 0),
        ({"type": "boolean"}, "Yes", True, True, 0),
        ({"enum": ["EUR", "USD"]}, "eur", "EUR", "EUR", 0),
        ({"type": "string", "format": "date"}, "4 July 1976", "1976-07-04", "1976-07-04", 0),
        ({"type": "string"}, "The Café", "the café.", "The Café", 0),
        ({"type": "string"}, "The Café", "Cafe", "The Café", 0.5),
        ({"type": "string"}, "8°", "8", "8°", 0.5),
        ({"type": "string"}, "O-", "O", "O-", 0.5),
        ({"type": "number"}, "2.5M", 2500000, 2500000, 0),
        ({"type": "number"}, "1.299,- €", 1299, 1299, 0),
        ({"type": ["string", "null"]}, "null", None, None, 0),
        ({"enum": ["none", "some", None]}, "none", None, "none", 0.5),
        ({"type": "string"}, "12 Elm Road", "12", "12 Elm Road", 0.5),
        ({"type": "string"}, "007", "7", "007", 0.5),
        ({"type": "string"}, "a.b@x.org", "a-b@x.org", "a.b@x.org", 0.5),
        ({"type": ["string", "null"]}, None, "", None, 0),
        ({"type": "array"}, [1, 2], [2, 1], [1, 2], 0.5),
        ({"type": "array"}, ["x", "y"], "y, x", ["x", "y"], 0),
        ({"type": "object"}, {"k.j": 1}, {"k.j": 1, "extra": None}, {"k.j": 1, "extra": None}, 0),
        ({}, True, 1, True, 0.5),
    ],
)
def test_a_field_is_compared_as_what_it_is(kind, a, b, value, doubt):
    found = pool({"a": {"x": a}, "b": {"x": b}}, schema=of(kind))
    assert (found.value, found.doubt, found.degraded) == ({"x": value}, doubt, False)


@pytest.mark.parametrize(
    "text", ["(45.00)", "45.00-", "not shown on page 2", "<0.5", "25.000", "12 lb", "45 cents"]
)
def test_a_number_field_takes_no_guess(text):
    found = pool({"a": {"x": text}, "b": {"x": text}}, schema=of({"type": "number"}))
    assert (found.value, found.doubt) == (None, None)


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("{'name': 'tea', 'price': 1}", TEA),
        ('Here:\n```json\n{name: "tea", // a drink\n "price": 1,}\n```', TEA),
        ('As in {"name": <text>}: [{"name": "tea", "price": 1}]', TEA),
        ('{"name": "tea", "price": 2} Corrected: {"name": "tea", "price": 1}', None),
        ('{"name": "tea", "price": 2} Corrected: {"name": "tea", "pri', None),
        ('{"name": "tea", "price": 2} Wait, the price is 1.', None),
        ('{"order": {"name": "tea", "price": 1}, "paid', None),
    ],
)
def test_a_reply_must_hold_one_object(reply, value):
    assert pool({"a": [reply]}, schema=Line.model_json_schema()).value == value


def test_a_value_that_does_not_fit_degrades_its_field_alone():
    found = pool({"a": [TEA] * 2, "b": [TEA | {"price": "cheap"}, {"name": "tea"}]}, schema=Line)
    assert [each.degraded for each in found.fields.values()] == [False, True]
    assert found.health.faults == ["price: no opinion from b"]
    lost = pool({"a": [{"name": "tea"}]}, schema=Line)
    assert (lost.value, lost.doubt, lost.fields["name"].value) == (None, None, "tea")
    assert "there is no 'price'" in lost.error


@pytest.mark.parametrize(
    "reply",
    [
        None,
        "",
        "I cannot see it.",
        '{"price": NaN}',
        '{"a":' * 99 + "1" + "}" * 99,
        {"a": [0] * 2000},
    ],
    ids=range(6),
)
def test_a_bad_reply_is_never_confidence(reply):
    assert pool({"a": [TEA], "b": [reply]}, schema=Line).degraded
    assert pool({"b": [reply]}, schema=Line).doubt is None


def test_an_object_of_other_keys_is_no_empty_form():
    found = pool({"a": [{"error": "no image"}]}, schema={"properties": {"note": {}}})
    assert (found.value, found.doubt, found.degraded) == (None, None, True)


def test_the_models_own_validators_have_the_last_word():
    class Stay(BaseModel):
        start: datetime.date
        end: datetime.date

        @model_validator(mode="after")
        def _in_order(self):
            assert self.start <= self.end, "it ends first"
            return self

    assert pool({"a": {"start": "1 May 2020", "end": "2020-05-02"}}, schema=Stay).value.end.day == 2
    found = pool({"a": {"start": "2020-05-03", "end": "2020-05-02"}}, schema=Stay)
    assert (found.value, found.answer, found.doubt) == (None, None, None)
    assert "it ends first" in found.error


def test_the_judge_joins_words_but_no_numbers():
    samples = {"a": [TEA], "b": [{"name": "a hot drink", "price": 2}]}
    fields = pool(samples, judge=ScriptedJudge(lambda a, b: True)).fields
    assert (fields["name"].doubt, fields["price"].doubt) == (0, 0.5)


def test_only_a_lone_object_of_numbers_is_a_distribution():
    shares = {"cat": 0.75, "dog": 0.25}
    assert pool({"a": shares}).answer == "cat"
    assert (
        pool({"a": [shares]}).value
        == pool({"a": shares}, schema={"type": "object"}).value
        == shares
    )
    assert pool({"a": TEA, "b": Line(**TEA)}).value == TEA


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "array"}, "of no object"),
        ({"type": "thing"}, "no JSON Schema"),
        (of({"$ref": "other.json"}), "has no part"),
        ({"$ref": "#"}, "refers to itself"),
        ("missing.json", "cannot read"),
        (int, "no pydantic model"),
    ],
)
def test_a_bad_schema_is_refused(schema, cause):
    with pytest.raises(InputError, match=cause):
        pool({"a": [TEA]}, schema=schema)


def test_servers_get_a_schema_in_which_every_key_is_required():
    strict = strict_schema(json.dumps(Bill.model_json_schema()))
    assert strict["required"] == ["lines", "payer", "currency"]
    assert strict["$defs"]["Line"]["additionalProperties"] is False


@pytest.mark.parametrize(
    ("value", "right"),
    [
        ({"lines": [BUN, TEA], "note": "unlabelled"}, True),
        ({"lines": [TEA, BUN | {"price": "2.00"}], "payer": None}, True),
        ({"lines": [TEA]}, False),
        ({"lines": [TEA, BUN | {"name": "bun and jam"}]}, False),
        ({"lines": [TEA, BUN], "payer": PIE}, False),
        ({}, False),
    ],
)
def test_an_object_is_right_if_each_labelled_field_is(value, right):
    question = Question(id="q", answer=json.dumps({"lines": [TEA, BUN], "payer": None}))
    assert grade(question, choice=None, value=json.dumps(value)) is right
