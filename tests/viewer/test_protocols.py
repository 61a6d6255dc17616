"""What each kind of protocol adds to a trace has its place on the page."""

import pytest
from playwright.sync_api import expect

from tests.graph import test_examination as examination
from tests.teams import scripted_team
from tests.viewer.reading import ROWS, count_on, field

pytestmark = pytest.mark.browser


def test_carried_branches_are_not_taken_for_the_probe(page, serve, runs):
    trace = max(runs.carried, key=lambda trace: len(trace.rounds[1].branches))
    round_ = trace.rounds[1]
    told = [round_.classes[branch.class_index] for branch in round_.branches]
    told.remove(round_.statement)  # that branch is the probe itself
    assert told
    page.goto(f"{serve(runs.carried.path)}#id={trace.question.id}&round=1&open=0")
    calls = page.locator(".call h3")
    named = calls.filter(has_text="carried branch")
    expect(named).to_contain_text([f"told “{name}”" for name in told])
    assert sum(text.startswith("probe") for text in calls.all_text_contents()) <= 1
    expect(field(page, "Branches").locator("> span")).to_have_count(len(round_.branches))


def test_skipped_rounds_say_why_and_are_a_filter(page, serve, runs):
    page.goto(serve(runs.selective.path))
    count_on(page, "skipped").click()
    expect(page.locator("td.id")).to_have_text(["q1", "q3"])
    page.locator(ROWS).first.click()
    expect(page.locator(".skipped")).to_contain_text(["only while Doubt is above 0.25"] * 2)
    expect(field(page, "Health")).to_contain_text("opinions counted: 2 of 2")


def test_fitted_weights_and_the_members_that_they_spared(page, serve, runs):
    page.goto(f"{serve(runs.fitted.path)}#id=q1")
    expect(page.locator(".weights > *")).to_have_text(["Fitted weight", "", "1.00"])
    expect(field(page, "Not asked")).to_have_text("b, c")
    page.get_by_role("link", name="Subagents").click()
    stages = page.locator(".fit tbody tr").nth(1).locator("td")
    expect(stages).to_have_text(["b", "not asked", "1.00"])


@pytest.mark.parametrize(
    ("graph", "label", "words"),
    [("specialists", "To b", "Look at the shapes and sizes"), ("zoom", "Crop", "% across")],
)
def test_an_own_graph_shows_what_its_rounds_were_given(page, serve, runs, graph, label, words):
    page.goto(f"{serve(runs.of_graph(graph).path)}#id=q0")
    expect(page.locator(".masthead .chip")).to_have_text(f"{graph}.py:build")
    expect(field(page, label)).to_contain_text(words)


def test_the_members_own_answers_are_shown_beside_a_trajectory(page, serve, runs):
    stored = runs.make("direct", scripted_team(rounds=1, ask_directly=True), 1)
    direct = stored.trace("q0").direct
    page.goto(f"{serve(stored.path)}#id=q0")
    alone = page.locator(".card").filter(has_text="The members alone")
    expect(alone.locator(".won th")).to_contain_text(direct.statement)


def test_a_round_says_what_became_of_its_examined_evidence(page, serve, runs):
    team = examination.team_of(examination.member("ghost"), examination.member("ghost"))
    page.goto(f"{serve(runs.make('examined', team, 1).path)}#id=q0")
    expect(field(page, "Examined").first).to_contain_text("“ghost” is dropped")
    expect(field(page, "Handed on")).to_have_text(["nothing"] * 3)
