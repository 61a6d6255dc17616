"""The page opens on what a run, or a pair of runs, comes to."""

import pytest
from playwright.sync_api import expect

from cusp_agents import compare, evaluate
from cusp_agents.calibration.shares import Share
from cusp_agents.tuning.results import Point, Tuning
from tests.evaluation.runs import static_traces, trajectories
from tests.viewer.reading import cells_of

pytestmark = pytest.mark.browser


def test_the_verdict_of_eval_comes_first_and_terms_are_explained(page, serve, runs):
    report = evaluate(runs.unreliable)
    page.goto(f"{serve(runs.unreliable.path)}#where.subject=art")
    expect(page.locator(".verdict")).to_have_text(report.verdict)
    expect(page.locator(".next code")).to_have_text(report.next_command)
    expect(page.locator(".versus td")).to_have_text(cells_of(report["best_member"]))
    assert page.locator(".verdict").bounding_box()["y"] < 100
    page.get_by_label("Explain: AUROC").first.click()
    expect(page.locator(".glossary :focus")).to_contain_text("0.5 is a coin")
    page.keyboard.press("Escape")
    expect(page.locator(".glossary")).to_be_hidden()


def test_a_structured_run_has_its_table_by_field(page, serve, runs):
    page.goto(serve(runs.receipts.path))
    expect(page.locator(".by-field td")).to_have_text(cells_of(evaluate(runs.receipts)["by_field"]))


def test_a_tuned_run_plots_price_against_coverage(page, serve, store):
    path = store(static_traces(4), kind="static")
    cheap = Point(members=["a"], price=0.001, accuracy=0.7, coverage=0.3)
    dear = Point(members=["b"], price=0.1, accuracy=0.9, coverage=0.7)
    cascade = Point(members=["a", "b"], cascade=True, price=0.01, accuracy=0.9, coverage=0.8)
    found = {"alone": [cheap, dear], "policies": [cheap, cascade], "chosen": cascade}
    tuning = Tuning(risk=0.1, delta=0.1, unit="dollars", certified=Share.of(60, 100), **found)
    tuning.save(path / "tuning.json")
    page.goto(serve(path))
    first = page.locator(".tuned tbody tr").first.locator("td")
    expect(first).to_have_text(["a, then b", "◆ certified", "10", "60%"])
    places = [mark.bounding_box() for mark in page.locator(".point.member, .point.certified").all()]
    dearest, cheapest, certified = (box["x"] + box["width"] / 2 for box in places)
    assert certified == pytest.approx((cheapest + dearest) / 2, abs=1)  # the axis is logarithmic


def test_two_runs_open_on_a_verdict_and_their_flips_are_filtered_and_sorted(page, serve, store):
    first, second = store(trajectories(20), "ours"), store(trajectories(20, seed=1), "theirs")
    broken = [flip.id for flip in compare(first, second).flips if flip.change == "broken"]
    assert len(broken) > 1
    page.goto(serve(first, second))
    expect(page.locator(".verdict")).to_contain_text("too little to tell B from A")
    expect(page.locator(".paired")).to_be_in_viewport()
    page.get_by_role("link", name="Broken in B").click()
    expect(ids := page.locator("tr.opens td:first-child")).to_have_text(broken)
    page.get_by_role("link", name="id", exact=True).click()
    page.get_by_role("link", name="id ↑").click()
    expect(ids).to_have_text(broken[::-1])
    page.get_by_label("Search").fill(broken[0])
    expect(ids).to_have_text(broken[:1])
