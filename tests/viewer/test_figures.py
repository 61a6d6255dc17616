"""The page's figures are those of `cusp eval` and `cusp compare`, to the last digit."""

import pytest
from playwright.sync_api import expect

from cusp_agents import compare, evaluate, signal
from cusp_agents.evaluation.formats import written
from cusp_agents.signals import SIGNALS
from cusp_agents.viewer import source
from tests.evaluation.runs import changed, trajectories
from tests.viewer.reading import ROWS, cells_of, count_on, expect_headlines, tile

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(("name", "exported"), [("unreliable", False), ("gated", True)])
def test_unreadable_replies_failed_members_and_a_gate_give_the_figures_of_eval(
    page, serve, runs, cusp, tmp_path, name, exported
):
    stored, file = getattr(runs, name), tmp_path / "run.html"
    report = evaluate(stored, by="subject")
    assert {"unreadable", "failed"} <= {
        sample.status for t in stored for o in t.rounds[0].opinions for sample in o.samples
    }
    if exported:
        assert cusp("export", stored.path, "--html", file, "--column", "subject")[0] == 0
    page.goto(file.as_uri() if exported else serve(stored.path))
    summary, accuracy = report["summary"], "Accuracy" + " before the gate" * (name == "gated")
    expect_headlines(page, summary, "team", "Doubt", accuracy)
    health = f"{summary['team', 'failed']} failed {summary['team', 'degraded']} degraded"
    expect(tile(page, "Health")).to_have_text(health)
    for key in ("doubt", "uncertainty", "vote_entropy"):
        row = page.locator(f".signals tr:has([data-key='by {key}']) td + td")
        expect(row).to_have_text(
            [written(report["signals"][key, m], "score") for m in ("auroc", "auarc")]
        )
    causes = {row.name: row.cells["wrong"] for row in report["causes"].rows}
    expect(page.locator(".causes a b")).to_have_text([*map(str, causes.values())])
    named = [f"Named most: {row.cells['members']}" for row in report["causes"].rows]
    expect(page.locator(".named")).to_have_text(named)
    for kind, count in causes.items():
        page.locator(f"[data-key='cause {kind}']").click()
        expect(page.locator("td.cause")).to_have_text([kind] * count)
    page.get_by_role("link", name="Subagents").click()
    expect(page.locator(".alone td")).to_have_text(cells_of(report["models"]))
    page.get_by_role("link", name="Questions", exact=True).click()
    page.get_by_label("Value").select_option("art")
    expect_headlines(page, report["by_subject"], "art", "Doubt", accuracy)
    expect(page.locator(".threshold")).to_contain_text("of 16)")


def test_a_gated_run_has_one_accuracy_and_no_flip_beside_its_twin(page, serve, runs):
    withheld = [trace for trace in runs.gated if trace.decision.action != "answer"]
    assert any(trace.decision.proposed.correct for trace in withheld)
    page.goto(serve(runs.unreliable.path, runs.gated.path))
    found = compare(runs.unreliable, runs.gated)
    expect(page.locator(".paired td")).to_have_text(cells_of(found["paired"]))
    expect(page.get_by_text("No question flipped.")).to_be_visible()
    page.get_by_role("link", name="B: gated").click()
    expect(count_on(page, "withheld")).to_have_text(str(len(withheld)))
    accuracy = found["paired"]["accuracy", "b"].value
    expect(tile(page, "Accuracy before the gate").locator("b")).to_have_text(f"{accuracy:.1%}")
    start = page.locator(".curve").evaluate("line => [...line.points].at(-1).y")
    top, bottom = (int(page.locator(".handle line").get_attribute(end)) for end in ("y1", "y2"))
    assert (bottom - start) / (bottom - top) == pytest.approx(accuracy, abs=1e-3)


def test_a_gated_run_has_no_curve_until_its_withheld_answers_are_read(page, serve, runs):
    @signal("question")
    def broken(trace):
        raise ValueError("not today")

    page.goto(serve(runs.gated.path))
    expect(page.locator(".notices")).to_contain_text("not today")
    expect(page.locator(ROWS)).to_have_count(32)
    expect(page.locator(".curve")).to_have_count(0)


def test_two_runs_are_paired_by_content(page, serve, store):
    ours, theirs = trajectories(12), trajectories(12, seed=1)
    renamed = [changed(trace, id=f"q{11 - place:03}") for place, trace in enumerate(theirs)]
    first, second = store(ours, "ours"), store(renamed, "renamed")
    page.goto(serve(first, second))
    found = compare(first, second)
    expect(page.locator(".paired td")).to_have_text(cells_of(found["paired"]))
    expect(page.locator("main")).to_contain_text("12 questions were paired by their content")
    flips = [a for a, b in zip(ours, theirs, strict=True) if a.correct != b.correct]
    expect(page.locator("tr.opens td:first-child")).to_have_text([t.question.id for t in flips])
    page.locator("tr.opens").first.click()
    grades = ["✓ right", "✗ wrong"][:: 1 if flips[0].correct else -1]
    expect(page.locator(".side > .card .grade")).to_have_text(grades)
    expect(page.locator(".side .round")).to_have_count(6)

    others = [changed(trace, text=f"Another {trace.question.text}") for trace in theirs]
    page.goto(url := serve(first, store(others, "others")))
    expect(page.locator("main")).to_contain_text("share no question")
    page.goto(f"{url}#id=q000")
    expect(page.locator(".side")).to_have_count(1)


def test_the_recommended_signal_leads_and_the_reader_can_go_by_any(page, serve, runs):
    @signal("question", label="Length of the id")
    def length(trace):
        return len(trace.question.id)

    report = evaluate(runs.unreliable)
    assert SIGNALS[report.signal].label == "Doubt"
    page.goto(serve(runs.unreliable.path))
    expect(page.locator("th.signal")).to_have_text("Doubt")
    expect(page.locator(".threshold")).to_contain_text("Doubt ≤")
    page.get_by_label("Signal", exact=True).select_option("length")
    own = written(report["signals"]["length", "auroc"], "score")
    expect(tile(page, "AUROC of Length of the id")).to_have_text(own)
    page.get_by_role("slider").press("Home")
    answered = [trace for trace in runs.unreliable if trace.answer.status == "ok"]
    wrong = [trace for trace in answered if not trace.correct]
    expect(page.locator(".threshold")).to_have_text(
        f"Length of the id ≤ 3.00 answers {len(answered) / 32:.1%} ({len(answered)} of 32), "
        f"with an error rate of {len(wrong) / len(answered):.1%}"
    )
    whole = sum(not trace.health.degraded for trace in wrong)
    expect(count_on(page, "Confident and wrong")).to_have_text(str(whole))
    page.locator(".handle circle").hover()
    page.mouse.down()
    page.mouse.move(1200, 300)
    page.mouse.up()
    expect(page.locator(".threshold")).to_contain_text("≤ 2.00")


def test_figures_and_plots_follow_a_filter_on_any_field(page, serve, runs, monkeypatch):
    monkeypatch.setattr(source, "_BATCH", 20)  # so that it is first listed from its index
    report = evaluate(runs.crowded, by="ward")
    page.goto(serve(runs.crowded.path))
    expect_headlines(page, report["summary"], "team", "U")  # once the traces are read
    page.get_by_label("Field").select_option("ward")
    page.get_by_label("Value").select_option("west wing")
    expect_headlines(page, report["by_ward"], "west wing", "U")
    counts = [*map(int, page.locator(".crowd text").all_text_contents())]
    assert sum(counts) + page.locator(".marks").count() == 25
    page.locator(".crowd").first.click()
    expect(page.locator(ROWS)).to_have_count(counts[0])
    page.get_by_label("Search").fill("age>=60 plant")
    expect(tile(page, "Questions")).to_have_text("5 of 50")
    page.locator(".marks").last.click(force=True)
    expect(page.locator("h1")).to_contain_text("Plant")


def test_each_field_of_an_object_counts_as_in_eval(page, serve, runs):
    report = evaluate(runs.receipts)
    page.goto(serve(runs.receipts.path))
    expect_headlines(page, report["summary"], "team", "Doubt")
    page.get_by_label("Search").fill("field=total")
    expect_headlines(page, report["by_field"], "total", "Doubt")
    page.locator(ROWS).first.click()
    expect(page.locator(".fields details[open] .classes")).to_be_visible()
    expect(page.locator(".fields summary").first).to_contain_text("<b>Deli</b>")
    expect(page.locator(".fields .classes").first).to_contain_text("<b>Deli</b>")
    expect(page.locator(".fields")).to_contain_text("expected 5")
    expect(page.locator(".fields .cause")).to_contain_text("No member favoured the right answer")


def test_the_terminal_lists_a_gated_run_with_the_grades_of_eval(runs, cusp):
    right = evaluate(runs.gated, resamples=20)["summary"]["team", "accuracy"].value * 32
    assert cusp("show", runs.gated.path)[1].count("✓") == round(right)
