"""The page keeps the reader's place, and is within anyone's reach."""

from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from cusp_agents import run
from tests.evaluation.runs import static_traces
from tests.teams import scripted_team
from tests.viewer.reading import ROWS, tile

pytestmark = pytest.mark.browser
DARK, LIGHT = "rgb(17, 20, 26)", "rgb(245, 246, 248)"
NARROW = {"width": 380, "height": 700}


def test_a_growing_run_and_a_restarted_server_leave_the_reader_in_place(
    page, serve, tmp_path, questions
):
    def grow(limit):
        return run(scripted_team(kind="static"), data=questions, out=tmp_path / "run", limit=limit)

    page.goto(url := serve(grow(2).path))
    page.locator(f"{ROWS} a").last.focus()
    grow(3)
    expect(page.locator(ROWS)).to_have_count(3)
    page.keyboard.press("Enter")
    expect(page.locator(".stepper")).to_contain_text("2 of 3")
    (following := page.get_by_role("link", name="Next")).focus()
    folder = grow(6).path
    expect(page.locator(".stepper")).to_contain_text("2 of 6")
    expect(following).to_be_focused()

    serve.stop()
    page.keyboard.press("Enter")
    for part in ("main", ".notices"):
        expect(page.locator(part)).to_contain_text("server does not answer")
    serve(folder, port=urlsplit(url).port)
    expect(page.locator("h1")).to_contain_text("square 2")
    expect(page.locator("body")).not_to_contain_text("does not answer")
    page.faults[:] = [fault for fault in page.faults if "net::ERR_CONNECTION" not in fault]


def test_escape_returns_to_the_same_place_and_the_theme_outlasts_a_reload(page, serve, runs):
    page.emulate_media(color_scheme="dark")
    page.goto(serve(runs.unreliable.path))
    expect(tile(page, "Accuracy")).to_contain_text("%")
    (link := page.locator(f"{ROWS} a").nth(20)).scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    assert top > 0
    link.click()
    expect(page.locator("h1")).to_contain_text("square 20")
    page.keyboard.press("Escape")
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == top
    expect(page.locator("body")).to_have_css("background-color", DARK)
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", LIGHT)


def test_the_pool_of_eight_models_stays_in_view_side_by_side_and_narrow(page, serve, runs):
    page.goto(f"{serve(runs.crowded.path, runs.crowded.path)}#id=q001")
    for size in (page.viewport_size, NARROW):
        page.set_viewport_size(size)
        expect(page.locator(".side .won .pool")).to_have_count(2)
        for side in page.locator(".side").all():
            side.locator(".round").scroll_into_view_if_needed()
            expect(side.locator(".won .pool")).to_be_in_viewport(ratio=0.99)
            expect(side.locator(".won .heat").last).to_be_in_viewport(ratio=0.99)


def test_the_keyboard_alone_reaches_every_control(page, serve, runs):
    page.goto(serve(runs.selective.path))
    expect(page.locator(".signals table")).to_be_visible()
    controls = "a[href], button, input, select, [role=slider], [data-key=scatter]"
    page.locator(controls).evaluate_all(
        "all => all.forEach(each => each.onfocus = () => each.dataset.reached = true)"
    )
    for _ in range(page.locator(f"{controls}, .scroll, summary").count()):
        page.keyboard.press("Tab")
    expect(page.locator(f":is({controls}):not([data-reached]):visible")).to_have_count(0)
    page.locator("[data-key=scatter]").press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator(ROWS)).to_have_count(2)


def test_the_threshold_and_the_list_outlast_a_visit_elsewhere(page, serve, runs):
    page.goto(serve(runs.unreliable.path))
    page.get_by_role("slider").press("Home")
    readout = page.locator(".threshold").text_content()
    page.get_by_role("link", name="Subagents").click()
    page.locator(".influence").get_by_role("link", name="b", exact=True).click()
    expect(result := page.get_by_role("region", name="b", exact=True)).to_be_focused()
    expect(result).to_be_in_viewport()
    (link := result.locator("td a").first).click()
    expect(page.locator(".stepper")).to_contain_text("‹ Subagents")
    page.keyboard.press("Escape")
    expect(link).to_be_focused()
    page.get_by_role("link", name="Questions", exact=True).click()
    expect(page.locator(".threshold")).to_have_text(readout)


def test_in_a_narrow_window_the_chosen_round_comes_into_view(page, serve, stored):
    page.set_viewport_size(NARROW)
    page.goto(f"{serve(stored.path)}#id=q3&round=2")
    for index in (2, 1):
        expect(round_ := page.locator(".round").nth(index)).to_be_focused()
        expect(round_.locator("h2")).to_be_in_viewport()
        page.keyboard.press("ArrowLeft")


def test_the_next_page_and_a_disc_bring_the_table_into_view(page, serve, store):
    page.goto(serve(store(static_traces(60), kind="static")))
    expect(tile(page, "Accuracy")).to_contain_text("%")
    for control in (page.get_by_role("link", name="Next"), page.locator(".crowd").first):
        control.click()
        expect(page.locator(".result")).to_be_focused()
        expect(page.locator(ROWS).first).to_be_in_viewport()


@pytest.mark.parametrize("width", [1024, 390])
def test_the_question_is_readable_and_names_stay_in_view(page, serve, runs, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(serve(runs.unreliable.path))
    expect(page.locator(".causes")).to_be_visible()
    assert page.locator("td.text").first.bounding_box()["width"] > 280
    page.get_by_role("link", name="Subagents").click()
    page.locator(".influence .scroll").evaluate(
        "box => (box.scrollIntoView(), box.scrollBy(999, 0))"
    )
    expect(page.locator(".influence a").first).to_be_in_viewport(ratio=0.99)


CUT_OFF = """all => all
  .filter(each => !each.closest(".scroll") && each.getBoundingClientRect().right > innerWidth)
  .map(each => each.outerHTML)"""


def test_axe_finds_nothing_and_no_control_is_cut_off(page, serve, runs):
    url, wide, axe = serve(runs.carried.path, runs.selective.path), page.viewport_size, Axe()
    views = [
        ("run=0", ".signals table", ["light"]),
        ("id=q1&round=1&open=0", ".call", ["dark"]),
        ("run=1&view=subagents", ".alone", ["light"]),
        ("", ".paired", ["dark"]),
    ]
    for place, last, themes in views:
        page.goto(f"{url}#{place}")
        expect(page.locator(last).first).to_be_visible()
        for theme, size in {"light": wide, "dark": NARROW}.items():
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=theme)
            assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
            assert page.locator("a, button, input, select").evaluate_all(CUT_OFF) == []
            found = axe.run(page).response["violations"] if theme in themes else []
            assert [(each["id"], each["impact"], each["nodes"][0]["html"]) for each in found] == []
