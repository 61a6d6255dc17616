"""Labelling and review in the page."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from langgraph.checkpoint.memory import InMemorySaver
from playwright.sync_api import expect

from cusp_agents import Gate, build_graph, calibrate, claim_scores, field_scores, open_run, run
from cusp_agents.evaluation import finished_objects
from cusp_agents.parts.grading import graded
from cusp_agents.store.tries import Tries
from tests.calibration.simulated import draws, traces_of
from tests.evaluation.test_unsettled import traces_graded
from tests.graph import test_claims as claims
from tests.runner import test_structured as structured
from tests.teams import COLOURS, scripted_team, write_questions
from tests.viewer.reading import field

pytestmark = pytest.mark.browser


@pytest.fixture
def unlabelled(store):
    """The right option is always A."""
    traces = traces_of(draws(np.random.default_rng(0), 150, samples=4))
    blank = [graded(t, t.question.model_copy(update={"answer": None})) for t in traces]
    return store(blank, kind="static", agents=[*"abc"])


@pytest.fixture
def process():
    with ExitStack() as stack:

        def start(path, port=0):
            command = [sys.executable, "-m", "cusp_agents", "view", path, "--no-open"]
            server = subprocess.Popen([*command, f"--port={port}"], stdout=subprocess.PIPE)
            stack.enter_context(server)
            stack.callback(server.kill)
            return server, server.stdout.readline().decode().strip()

        yield start


def press_on_task(page, key):
    """Answer the task in view, and give its id."""
    id = page.locator(".task").get_attribute("data-id")
    page.keyboard.press(key)
    return id


def saved(page, words=""):
    expect(page.locator(".saving[data-state=saved]")).to_contain_text(words)


def golds(path):
    return {
        t.question.id: t.question.answer for t in open_run(path) if t.question.answer is not None
    }


def gate_at(threshold, stored, folder, risk=0.95):
    gate = calibrate(stored, risk).gate.model_copy(update={"threshold": threshold})
    gate.save(folder / "gate.json")
    return folder / "gate.json"


def start_labelling(page, risk):
    page.get_by_label("of the accepted answers may be wrong").fill(str(risk))
    page.keyboard.press("Enter")


def test_from_no_label_to_a_certified_gate_though_the_server_is_killed(page, process, unlabelled):
    server, url = process(unlabelled)
    page.goto(url)
    expect(page.locator(".verdict")).to_contain_text("No answer is labelled")
    page.get_by_role("link", name="Label them here").click()
    start_labelling(page, 25)
    acknowledged = [press_on_task(page, "a") for _ in range(4)]
    saved(page, acknowledged[-1])
    server.kill()
    server.wait()
    assert golds(unlabelled) == dict.fromkeys(acknowledged, 0)

    given = acknowledged + [press_on_task(page, "a") for _ in range(2)]
    expect(page.locator(".saving")).to_contain_text("2 changes not saved yet")
    process(unlabelled, urlsplit(url).port)
    saved(page, given[-1])
    while page.get_by_role("button", name="Make the gate").is_hidden():
        given += [press_on_task(page, "a") for _ in range(6)]
        expect(page.locator(".nearness")).to_contain_text(f"With {len(given)} labels")
        assert len(given) < 70
    page.get_by_role("button", name="Make the gate").click()
    expect(page.locator(".certified")).to_contain_text("The gate is certified")
    gate = Gate.load(unlabelled / "gate.json")
    assert (gate.risk, gate.why_void()) == (0.25, "")
    assert golds(unlabelled) == dict.fromkeys(given, 0)
    page.faults[:] = [fault for fault in page.faults if "net::ERR_" not in fault]


def test_a_label_is_blind_waits_for_no_server_and_can_be_undone(page, serve, unlabelled):
    page.goto(f"{serve(unlabelled)}#view=label")
    expect(page.locator(".start")).to_be_visible()
    assert Tries(unlabelled).batches == []  # a link alone writes nothing
    with page.expect_response("**/queue?*") as reply:
        start_labelling(page, 10)
    tasks = reply.value.json()["tasks"]
    assert {(task["answer"], len(task["candidates"])) for task in tasks} == {(None, 0)}
    expect(page.locator(".task")).to_be_visible()
    assert Axe().run(page).response["violations"] == []
    shown_at_once = page.evaluate("""() => {
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "c", bubbles: true }));
        return document.querySelector(".task").dataset.id;
    }""")
    assert shown_at_once == tasks[1]["id"]
    saved(page)
    assert golds(unlabelled) == {tasks[0]["id"]: 2}
    page.keyboard.press("Backspace")
    saved(page, "took back")
    assert golds(unlabelled) == {}
    assert press_on_task(page, "ArrowRight") == tasks[0]["id"]
    assert press_on_task(page, "2") == tasks[1]["id"]
    saved(page, "is (B) B")
    assert golds(unlabelled) == {tasks[1]["id"]: 1}


def test_a_gold_is_corrected_on_its_question_and_a_grade_is_settled(page, serve, store):
    path = store(traces_graded("right", "wrong", "unsettled"), kind="static")
    before = open_run(path).trace("q1")
    page.goto(f"{serve(path)}#id=q1")
    page.get_by_label("The right answer").fill(before.answer.value)
    page.keyboard.press("Enter")
    expect(field(page, "Answer")).to_contain_text("✓ right")
    page.get_by_role("button", name="Undo").click()
    expect(field(page, "Answer")).to_contain_text("✗ wrong")
    assert open_run(path).trace("q1").question == before.question

    page.get_by_role("link", name="Settle", exact=True).click()
    assert press_on_task(page, "y") == "q2"
    expect(page.locator("main")).to_contain_text("0 unsettled grades to go")
    answer = open_run(path).trace("q2").answer
    assert (answer.correct, answer.graded_by) == (True, "person")


def test_a_field_gets_its_own_gold(page, serve, runs, tmp_path):
    path = shutil.copytree(runs.receipts.path, tmp_path / "receipts")
    page.goto(f"{serve(path)}#id=q0")
    page.get_by_role("button", name="Remove the gold").click()
    expect(page.locator(".fields .grade")).to_have_count(0)
    page.get_by_label("Gold of prices[0]").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator(".saving")).to_contain_text("first give that of prices")
    for name, gold in {"total": "$5", "prices": "[2, 3]", "prices[1]": "7"}.items():
        page.get_by_label(f"Gold of {name}", exact=True).fill(gold)
        page.keyboard.press("Enter")
        saved(page, gold)
    scores = field_scores(open_run(path).trace("q0"))
    assert {name: score.expected for name, score in scores.items() if score.expected} == {
        "total": "5",
        "prices": "2 items",
        "prices[0]": "2",
        "prices[1]": "7",
    }


def test_claims_are_marked_in_their_text_and_take_a_gold(page, serve, tmp_path):
    data = write_questions(tmp_path, 1, choices=None, answer=None)
    checking = claims.team(claims.member(), claims.member(), long=True)
    path = run(checking, data=data, out=tmp_path / "run").path
    page.goto(f"{serve(path)}#id=q0")
    expect(page.locator(".reply")).to_have_text(claims.REPLY)
    expect(page.locator(".reply .claim")).to_have_text(["A cat", "a dog"])
    expect(page.locator(".reply mark")).to_have_text(["a dog"])
    assert Axe().run(page).response["violations"] == []
    (false := page.get_by_role("button", name="False").last).click()
    expect(false).to_have_attribute("aria-pressed", "true")
    assert [claim.correct for claim in claim_scores(open_run(path).trace("q0"))] == [None, False]


def test_documents_are_labelled_as_a_random_sample(page, serve, tmp_path):
    data = write_questions(tmp_path, 2, choices=None, answer=None)
    path = run(structured.team_of(), data=data, out=tmp_path / "run").path
    page.goto(f"{serve(path)}#view=label")
    start_labelling(page, 10)
    id = page.locator(".task").get_attribute("data-id")
    for text in ("Deli", "yes", ""):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.type("$5\n")
    expect(page.locator(".nearness")).to_contain_text("1 answer labelled")
    question = open_run(path).trace(id).question
    assert json.loads(question.answer) == {"shop": "Deli", "paid": True, "total": 5}
    assert not question.selected


def test_held_back_fields_are_reviewed_by_keyboard(page, serve, tmp_path):
    known = write_questions(tmp_path / "known", 30, choices=None, answer=structured.GOLD)
    first = run(structured.team_of(), data=known, out=tmp_path / "first")
    file = gate_at(0.1, first, tmp_path, risk=0.25)
    data = write_questions(tmp_path, 3, choices=None, answer=None)
    path = run(structured.team_of(gate={"file": str(file)}), data=data, out=tmp_path / "run").path
    page.goto(serve(path))
    page.get_by_role("link", name="Review").click()
    expect(page.locator(".left")).to_contain_text("2 reviews to go")
    assert Axe().run(page).response["violations"] == []
    page.keyboard.type("many\n")
    expect(page.locator(".saving")).to_contain_text("Not saved")
    second = page.locator(".choice span").nth(1).text_content()
    assert [press_on_task(page, key) for key in ("ArrowDown", "ArrowDown", "Enter")] == ["q2"] * 3
    expect(page.locator(".task[data-id=q0] .problem")).to_contain_text("correct it")
    page.keyboard.press("Control+a")
    page.keyboard.type("5\n")
    expect(page.locator(".left")).to_contain_text("0 reviews to go")
    assert [each.object["total"] for each in finished_objects(path)] == [5, 5, int(second)]


def test_the_review_queue_answers_a_waiting_interrupt(page, serve, runs, picture, tmp_path):
    file = gate_at(-1, runs.stored, tmp_path)
    team = scripted_team(gate={"file": str(file), "otherwise": "ask"})
    graph = build_graph(team, checkpointer=InMemorySaver(), record=tmp_path / "live")
    thread = {"configurable": {"thread_id": "1"}}
    graph.invoke({"question": "Which?", "choices": COLOURS, "images": [str(picture)]}, thread)
    page.goto(f"{serve(tmp_path / 'live')}#view=review")
    expect(page.locator(".task")).to_contain_text("a paused thread waits for it")
    press_on_task(page, "c")
    saved(page)
    assert graph.invoke(None, thread)["answer"]["value"] == "blue"
