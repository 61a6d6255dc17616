import re
import shutil
from statistics import fmean

import pytest
from playwright.sync_api import expect

from cusp_agents import evaluate, run
from cusp_agents.causes import cause_of
from cusp_agents.records import Manifest
from cusp_agents.signals import signal_values
from cusp_agents.store import RunWriter
from cusp_agents.viewer.wording import turning_point
from tests.evaluation.test_unsettled import traces_graded
from tests.teams import scripted_team, write_questions
from tests.viewer.reading import ROWS

pytestmark = pytest.mark.browser
HOSTILE = "</script><img src=x onerror=alert(1)><b>bold</b> \x1b[31m"


def mean_u(trace):
    return fmean(round_.scores.uncertainty for round_ in trace.rounds)


def test_three_clicks_reach_the_round_where_a_confident_answer_went_wrong(page, serve, stored):
    wrong = [trace for trace in stored if not trace.correct]
    signal = evaluate(stored, resamples=20).signal
    surest = min(wrong, key=lambda trace: signal_values(trace)[signal])
    page.goto(serve(stored.path))
    page.get_by_role("link", name="Confident and wrong").click()
    expect(page.locator(".filters [aria-current]")).to_contain_text("Confident")
    page.locator(ROWS).first.click()
    expect(page.locator("h1")).to_have_text(surest.question.text)
    expect(page.locator(".cause")).to_have_text(cause_of(surest).sentence)
    expect(page.locator(".round.turned h2")).to_have_text(f"R{turning_point(surest).round}")
    page.locator(".round.turned").get_by_role("link").click()
    expect(page.locator(".details .raw")).to_have_count(15)
    for words in ("Verdicts that joined a class", "tokens in", "Reply with that claim alone"):
        expect(page.locator(".details")).to_contain_text(words)
    assert page.locator(".pictures img").evaluate("image => image.naturalWidth") == 24


def test_filters_search_and_sorting(page, serve, stored):
    page.goto(serve(stored.path))
    expect(page.locator(ROWS)).to_have_count(len(stored))
    page.get_by_role("link", name=re.compile("^Wrong")).click()
    wrong = [trace for trace in stored if not trace.correct]
    expect(page.locator(ROWS)).to_have_count(len(wrong))
    page.get_by_label("Value").select_option("art")
    art = [trace for trace in wrong if trace.question.metadata["subject"] == "art"]
    expect(page.locator(ROWS)).to_have_count(len(art))
    page.locator("th.signal a").click()
    expect(page.locator("td.id").first).to_have_text(min(art, key=mean_u).question.id)
    page.get_by_label("Search").fill("no such words")
    page.reload()
    expect(page.get_by_text("Nothing matches.")).to_be_visible()


def test_deep_links_and_arrow_keys(page, serve, stored):
    url = serve(stored.path)
    page.goto(f"{url}#id=q3&round=1")
    expect(page.locator(".round[aria-current] h2")).to_have_text("R1")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".round[aria-current] h2")).to_have_text("R2")
    page.keyboard.press("ArrowDown")
    expect(page.locator("h1")).to_contain_text("square 4")
    page.goto(f"{url}#view=subagents&agent=b")
    expect(page.locator(".result h2")).to_contain_text("bdecides the winner")
    page.goto(f"{url}#id=absent&filter=constructor&run=length")
    expect(page.locator("main")).to_contain_text("no finished question 'absent'")


@pytest.mark.parametrize("exported", [False, True])
def test_text_stays_text_in_the_page_and_in_the_export_offline(
    page, serve, cusp, tmp_path, exported
):
    data = write_questions(tmp_path / "data", 1, question=HOSTILE, id=HOSTILE, subject=HOSTILE)
    team = scripted_team(subagents={"echo": lambda image, instruction: HOSTILE})
    folder = run(team, data=data, out=tmp_path / "run").path
    if exported:
        assert cusp("export", folder, "--html", tmp_path / "run.html")[0] == 0
        shutil.rmtree(folder)
        page.context.set_offline(True)
    page.goto((tmp_path / "run.html").as_uri() if exported else serve(folder))
    page.locator(ROWS).click()
    page.get_by_role("link", name="Draws, verdicts").first.click()
    expect(page.locator(".details .raw").last).to_have_text(HOSTILE.replace("\x1b", r"\u{1b}"))
    assert page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)") == [24]


def test_an_empty_or_damaged_run_says_what_is_missing(page, serve, stored, tmp_path):
    with RunWriter(tmp_path / "empty") as writer:
        writer.write_manifest(Manifest(data={"total": 9}))
    page.goto(serve(tmp_path / "empty"))
    expect(page.locator(".notices")).to_contain_text("9 of 9 questions not finished")
    expect(page.get_by_label("By grade")).to_have_text("All 0")
    damaged = shutil.copytree(stored.path, tmp_path / "damaged")
    shutil.rmtree(damaged / "images")
    (damaged / "run.json").write_text("{")
    traces = (damaged / "traces.jsonl").read_text()
    (damaged / "traces.jsonl").write_text(traces.replace('square 0?"', "square 0?#"))
    page.goto(f"{serve(damaged)}#id=q0")
    expect(page.locator("main")).to_contain_text("is damaged")
    expect(page.locator(".notices")).to_contain_text("run.json is missing or damaged")
    page.keyboard.press("ArrowDown")
    expect(page.locator("main")).to_contain_text("The picture is missing")
    expect(page.locator(".round")).to_have_count(3)


def test_an_unsettled_answer_is_not_shown_as_wrong(page, serve, store):
    page.goto(serve(store(traces_graded("right", "wrong", "unsettled"), kind="static")))
    expect(page.locator("td.correct")).to_have_text(["✓", "✗", "?"])
    page.get_by_role("link", name=re.compile("^Wrong")).click()
    expect(page.locator("td.id")).to_have_text(["q1"])
    page.get_by_role("link", name=re.compile("^Unsettled")).click()
    expect(page.locator("td.id")).to_have_text(["q2"])
    page.locator(ROWS).click()
    expect(page.locator(".grade").first).to_have_text("? unsettled")
