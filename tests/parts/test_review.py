"""What a gate holds back goes to a person or a stronger model, and comes out finished."""

import csv
import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from cusp_agents import Team, ask, calibrate, open_run, run
from cusp_agents.errors import DataError
from cusp_agents.evaluation import finished_objects, label
from cusp_agents.graph import build_graph, trace_of
from cusp_agents.testing import ScriptedBackend
from tests.teams import scripted_team, write_questions


class Line(BaseModel):
    name: str
    price: float


class Bill(BaseModel):
    shop: str
    lines: list[Line]
    total: float


TEA, BUN, JAM = ({"name": name, "price": n} for n, name in enumerate(["tea", "bun", "jam"], 2))
GOLD = {"shop": "=Café", "lines": [TEA, BUN], "total": 5}
# What member b reads, where it differs from a's.
MISREAD = {
    "total": {"total": -7},
    "price": {"lines": [TEA, BUN | {"price": 8}]},
    "short": {"lines": [TEA]},
}


def team_of(strong=None, **overrides):
    def misreading(request, _):
        return json.dumps(
            GOLD | next((v for k, v in MISREAD.items() if f"{k}!" in request.prompt), {})
        )

    members = {"a": ScriptedBackend(lambda *_: json.dumps(GOLD), model="a")}
    members["b"] = ScriptedBackend(misreading, model="b")
    team = Team.of(
        members, overrides={"samples": 2, "output_schema": Bill, "judge.kind": "exact", **overrides}
    )
    models = {f"subagents.{name}": each for name, each in members.items()}
    return Team(team.scenario, models=models | {"gate.escalation": strong}) if strong else team


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    data = write_questions(folder, 30, choices=None, answer=GOLD)
    found = calibrate(run(team_of(), data=data, out=folder / "run"), 0.3)
    found.gate.save(folder / "gate.json")
    return str(folder / "gate.json")


@pytest.fixture
def bills(tmp_path, picture):
    rows = [{"id": id, "question": f"Read {id}!", "image": picture} for id in ["clear", *MISREAD]]
    return lambda **settings: run(team_of(**settings), data=rows, out=tmp_path / "bills").path


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def test_a_sheet_goes_out_and_finished_objects_come_back(bills, gate, cusp, tmp_path):
    folder, sheet = bills(gate={"file": gate, "otherwise": "ask"}), tmp_path / "review.csv"
    assert cusp("export", folder, "--review", sheet)[0] == 0
    rows = {(row["id"], row["field"]): row for row in rows_of(sheet)}
    assert [*rows] == [
        ("total", "total"),
        ("price", "lines[1].price"),
        *(("short", name) for name in ("lines", "lines[1].name", "lines[1].price")),
    ]
    assert rows["total", "total"]["candidates"] == "5 (50%: a) | -7 (50%: b)"
    rows["total", "total"]["correction"] = "$1,200"
    rows["price", "lines[1].price"]["confirmed"] = rows["short", "lines"]["confirmed"] = "yes"
    save(sheet, [*rows.values()])
    assert cusp("export", folder, "--review", sheet)[0] == 2  # it holds someone's work
    assert "Fields reviewed: 3." in cusp("label", folder, sheet)[1]
    lines = [json.loads(line) for line in cusp("export", folder, "--objects", "-")[1].splitlines()]
    assert [(line["status"], line["object"]) for line in lines] == [
        ("accepted", GOLD),
        ("corrected", GOLD | {"total": 1200}),
        ("corrected", GOLD),
        ("pending", GOLD | {"lines": [TEA, {}]}),
    ]
    assert all(trace.question.answer is None for trace in open_run(folder))
    cusp("export", folder, "--review", tmp_path / "rest.csv", "--objects", tmp_path / "all.csv")
    assert len(rows_of(tmp_path / "rest.csv")) == 2
    _, total, _, short = rows_of(tmp_path / "all.csv")
    assert (total["shop"], total["total"], total["lines[1].name"]) == ("'=Café", "1200", "bun")
    assert (short["lines[1].name"], short["_pending"]) == ("", "lines[1].name; lines[1].price")


@pytest.mark.parametrize(
    ("corrections", "lines"),
    [
        ({"lines[1]": "(absent)"}, [TEA]),
        ({"lines": json.dumps([JAM])}, [JAM]),
        (
            {"lines[1]": json.dumps(BUN), "lines[2].name": "jam", "lines[2].price": "4"},
            [TEA, BUN, JAM],
        ),
    ],
)
def test_a_person_adds_or_removes_items(bills, gate, corrections, lines):
    folder = bills()
    label(folder, [{"id": "short", "field": k, "correction": v} for k, v in corrections.items()])
    *_, done = finished_objects(folder, gate)
    assert (done.status, done.object) == ("corrected", GOLD | {"lines": lines})
    assert {each.status for each in finished_objects(folder)} == {"unchecked"}


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("total", "lots", "in 'total', \"lots\" does not fit"),
        ("totl", "5", "did you mean 'total'"),
        ("lines", "3", "written as JSON"),
        ("lines[7].name", "jam", "no item 7"),
        ("lines[2].name", "jam", "breaks the schema"),
    ],
)
def test_a_bad_correction_changes_nothing(bills, field, value, cause):
    folder = bills()
    rows = [{"id": "clear", "field": "shop", "correction": "Deli"}]
    with pytest.raises(DataError, match=f"row 2: .*{cause}"):
        label(folder, [*rows, {"id": "total", "field": field, "correction": value}])
    assert open_run(folder).labels == {}


def test_a_person_is_asked_for_the_held_back_fields_alone(gate, tmp_path):
    team = team_of(gate={"file": gate, "otherwise": "ask"})
    graph = build_graph(team, checkpointer=InMemorySaver(), record=tmp_path / "live")
    config = {"configurable": {"thread_id": "1"}}

    def asked(given):
        return graph.invoke(given, config)["__interrupt__"][0].value

    first = asked({"question": "Read short!"})
    assert [field["name"] for field in first["fields"]] == [
        "lines",
        "lines[1].name",
        "lines[1].price",
    ]
    assert "does not fit" in asked(Command(resume={"lines[1].price": "much"}))["problem"]
    assert len(asked(Command(resume={"lines": "2 items", "lines[1].name": "jam"}))["fields"]) == 1
    trace = trace_of(graph.invoke(Command(resume={"lines[1].price": 4}), config))
    assert (trace.answer.data, trace.team_answer.data) == (GOLD | {"lines": [TEA, JAM]}, GOLD)
    [done] = finished_objects(tmp_path / "live")
    assert (done.status, done.object) == ("corrected", trace.answer.data)


@pytest.mark.parametrize(
    ("question", "theirs", "given"),
    [
        ("total", {"shop": "Other", "total": 6}, GOLD | {"total": 6}),
        (
            "price",
            {"lines": [BUN | {"price": 9}, TEA]},
            GOLD | {"lines": [TEA, BUN | {"price": 9}]},
        ),
        ("short", {"lines": [JAM, TEA, BUN]}, GOLD | {"lines": [JAM, TEA, BUN]}),
        ("total", {"total": "unreadable"}, {"shop": "=Café", "lines": [TEA, BUN]}),
    ],
)
def test_a_stronger_model_fills_in_the_held_back_fields_alone(gate, question, theirs, given):
    strong = ScriptedBackend(lambda *_: json.dumps(GOLD | theirs), model="strong")
    settings = {"file": gate, "otherwise": "escalate", "escalation": {"model": "strong"}}
    team = team_of(strong, gate=settings)
    assert (ask("Read clear!", scenario=team).answer.data, strong.requests) == (GOLD, [])
    assert ask(f"Read {question}!", scenario=team).answer.data == given


def test_a_plain_answers_review_becomes_a_selected_gold(cusp, tmp_path):
    data, sheet = write_questions(tmp_path, 40), tmp_path / "review.csv"
    found = calibrate(run(scripted_team(kind="static"), data=data, out=tmp_path / "a"), 0.9)
    found.gate.model_copy(update={"threshold": -1.0}).save(tmp_path / "gate.json")
    data = write_questions(tmp_path / "new", 3, answer=None)
    folder = run(scripted_team(kind="static"), data=data, out=tmp_path / "b").path
    cusp("export", folder, "--review", sheet, "--gate", tmp_path / "gate.json")
    first, second, third = rows_of(sheet)
    save(sheet, [first | {"correction": "blue"}, second | {"confirmed": "x"}, third])
    assert label(folder, sheet).added == 2
    one, two, _ = open_run(folder)
    assert (one.question.answer, one.question.selected, two.correct) == (2, True, True)
    assert (
        len(
            cusp("export", folder, "--review", "-", "--gate", tmp_path / "gate.json")[
                1
            ].splitlines()
        )
        == 2
    )
