"""The page says what happened, and says so where it cannot show something."""

import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from cusp_agents import run
from cusp_agents.records import Answer, Change, Counterfactual, Decision
from cusp_agents.store.counterfactuals import StoredCounterfactual, add_counterfactual
from tests.evaluation.runs import static_traces, trajectories
from tests.evaluation.test_unsettled import traces_graded
from tests.teams import scripted_team, write_questions
from tests.viewer.reading import ROWS, field, tile

pytestmark = pytest.mark.browser
ARC_LENGTHS = """arcs => arcs
  .map(arc => parseInt(arc.getAttribute("stroke-dasharray")))
  .reduce((sum, length) => sum + length, 0)"""


def test_a_withheld_answer_is_called_held_back(page, serve, runs):
    trace = next(t for t in runs.gated if t.answer is None and t.team_answer.status == "ok")
    page.goto(f"{serve(runs.gated.path)}#id={trace.question.id}")
    expect(field(page, "Held back")).to_contain_text(trace.team_answer.value)
    expect(field(page, "Answer")).to_have_count(0)
    expect(page.locator(".options")).not_to_contain_text("answered")


def test_an_evidence_round_shows_what_was_handed_on_and_each_call_its_reply(page, serve, runs):
    handed = runs.selective.trace("q0").rounds[1].handed_back
    page.goto(f"{serve(runs.selective.path)}#id=q0&round=0&open=0")
    expect(field(page, "Handed on").locator("b")).to_have_text(handed)
    expect(page.locator(".round").nth(1).locator(".won")).to_have_count(0)
    chances = page.locator(".call .label:text-is('Probabilities') + pre")
    expect(chances).to_have_count(6)  # two members, under three orders
    assert len(set(chances.all_text_contents())) == 3


def test_unlabelled_questions_are_neither_counted_nor_painted_as_right(page, serve, store):
    path = store([*static_traces(10), *static_traces(60, labelled=False)[10:]], kind="static")
    page.goto(serve(path))
    expect(tile(page, "Labelled").locator("b")).to_have_text("10")
    painted = {
        kind: page.locator(f"path.{kind}").count()
        + page.locator(f".crowd .{kind}").evaluate_all(ARC_LENGTHS)
        for kind in ("right", "wrong", "unlabelled")
    }
    assert (painted["right"] + painted["wrong"], painted["unlabelled"]) == (10, 50)
    page.get_by_role("link", name="Subagents").click()
    expect(page.locator("main")).to_contain_text("on 10 labelled questions")


def test_a_search_takes_spaces_and_says_when_nothing_matches(page, serve, runs):
    page.goto(serve(runs.selective.path))
    page.get_by_label("Search").fill("doubt < 0.2")
    expect(page.locator("td.id")).to_have_text(["q1", "q3"])
    page.get_by_label("Search").fill("doubt ~ 0.2")
    expect(page.locator("main")).to_contain_text("Nothing matches.Every term must hold")
    expect(page.get_by_text("has a gold answer")).to_be_hidden()


def test_no_tile_or_card_calls_an_unsettled_answer_wrong(page, serve, store):
    passed = {"decision": Decision(action="answer", signal="doubt", score=0, threshold=1)}
    traces = traces_graded("right", "wrong", "unsettled", "unsettled")
    page.goto(serve(store([trace.model_copy(update=passed) for trace in traces], kind="static")))
    expect(tile(page, "The gate answered")).to_contain_text("25.0% wrong and 50.0% unsettled")
    expect(page.locator("main")).to_contain_text("1 wrong answer and 2 unsettled")


def test_counterfactuals_are_shown(page, serve, store):
    path = store(trajectories(1))
    changed = Counterfactual(
        change=Change(kind="no_caption"), answer=Answer(choice=1, correct=True)
    )
    add_counterfactual(
        path, StoredCounterfactual(id="q000", offset=0, gold=0, counterfactual=changed)
    )
    page.goto(f"{serve(path)}#id=q000")
    expect(field(page, "What if")).to_have_text(
        "the answer is given without the caption: (B) fern ✓ right"
    )


def test_missing_calls_and_an_export_that_was_cut_short_say_so(page, serve, runs, cusp, tmp_path):
    path = shutil.copytree(runs.selective.path, tmp_path / "run")
    shutil.rmtree(path / "calls")
    page.goto(f"{serve(path)}#id=q0&open=0")
    expect(page.locator(".details")).to_contain_text("calls is missing")

    cusp("export", path, "--html", file := tmp_path / "run.html")
    page.goto(f"{file.as_uri()}#id=q0")
    expect(page.locator(".round")).to_have_count(3)
    expect(page.locator("#unfinished, .editor, [data-key=Label]")).to_have_count(0)
    text = file.read_text()
    (cut := tmp_path / "cut.html").write_text(text[: text.index('id="0-listing-"')])
    page.goto(cut.as_uri())
    expect(page.get_by_text("the file was cut short")).to_be_visible()


def test_the_pages_of_a_pdf_can_be_turned(page, serve, tmp_path):
    first, *others = (Image.new("RGB", (60, 80), colour) for colour in ("red", "green", "blue"))
    first.save(tmp_path / "bill.pdf", save_all=True, append_images=others)
    data = write_questions(tmp_path, 1, image="bill.pdf")
    stored = run(scripted_team(kind="static"), data=data, out=tmp_path / "run")
    page.goto(serve(stored.path))
    page.locator(ROWS).click()
    digests = stored.trace("q0").question.images
    for digest in digests:
        expect(page.locator(".sheet img")).to_have_attribute("src", f"api/0/image?id={digest}")
        page.keyboard.press("]")
    page.get_by_label("Page 2").click()
    expect(page.locator(".pictures")).to_contain_text("Page 2 of 3")
