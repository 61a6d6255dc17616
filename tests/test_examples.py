"""The graphs that langgraph.json lists, and the code in the docs."""

import json
import re
import runpy
import shutil
from dataclasses import replace

import pytest

from benchmarks import freeform, study, tables
from cusp_agents import Team
from tests.conftest import program
from tests.examples import RAINFALL, code_blocks, load_scenarios, unprinted_lines
from tests.servers.programs import REPOSITORY

GRAPHS = json.loads((REPOSITORY / "langgraph.json").read_text())["graphs"]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
GUIDES = [page for page in PAGES if page.name != "tutorial.md"]  # which test_tutorial.py follows


def blocks(page, language):
    return code_blocks(page.read_text(), language)


@pytest.mark.parametrize("name", GRAPHS)
def test_each_listed_graph_is_bare_and_runs(scripted, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if name == "ocr":
        program("tesseract")
    file, variable = GRAPHS[name].split(":")
    graph = runpy.run_path(str(REPOSITORY / file))[variable]
    assert graph.checkpointer is graph.store is None
    state = graph.invoke({"question": "When?", "images": [str(RAINFALL)], "choices": list("xyz")})
    if name == "gated":
        assert state["__interrupt__"][0].value["decision"]["action"] == "ask"
    else:
        assert state["answer"]["status"] == "ok"
    if name == "ocr":
        assert "April" in state["rounds"][0]["opinions"][3]["main"]["claim"]


@pytest.mark.parametrize("page", [p for p in GUIDES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_in_the_docs_runs(scripted, page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert unprinted_lines(page.read_text(), capsys) == []


def test_the_guides_are_as_short_as_they_promise(scripted, tmp_path):
    graphs = REPOSITORY / "docs" / "graphs.md"
    (tmp_path / "mine.toml").write_text(table := blocks(graphs, "toml")[0])
    assert len(Team(tmp_path / "mine.toml").scenario.subagents) == 4
    written = table, blocks(graphs, "python")[0], blocks(graphs, "python")[2]
    lines = [len([line for line in code.splitlines() if line]) for code in written]
    assert all(count <= most for count, most in zip(lines, (5, 10, 10), strict=True))
    _, chat, tool, middleware, _ = blocks(REPOSITORY / "docs" / "langchain.md", "python")
    assert all(len([*filter(None, way.splitlines())]) <= 5 for way in (chat, tool, middleware))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_toml_loads_and_their_links_lead_somewhere(page, tmp_path):
    if page in GUIDES:
        load_scenarios(page.read_text(), tmp_path)
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", study.STUDIES)
def test_a_study_goes_on_from_its_csv_and_gives_its_tables(
    scripted, name, questions, monkeypatch, capsys
):
    monkeypatch.chdir(questions.parent)
    monkeypatch.setattr(study, "RESULTS", questions.parent)
    monkeypatch.setitem(study.STUDIES, name, replace(study.STUDIES[name], questions=range(1, 5)))
    study.study(name, str(questions), 2)
    shutil.rmtree("runs")
    study.study(name, str(questions), 3)
    lines = (table := questions.with_name(f"{name}.csv")).read_text().splitlines()
    assert lines[0].startswith("id,wrong,uncertainty,best,")
    assert [line.partition(",")[0] for line in lines[1:]] == ["q1", "q2", "q3"]
    tables.report(table)
    assert "| Doubt |" in capsys.readouterr().out


def test_the_study_of_fields_goes_on_from_its_csv(scripted, tmp_path, monkeypatch, capsys):
    program("tesseract")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(study, "RESULTS", tmp_path)
    monkeypatch.setattr(freeform, "RECEIPTS", 2)
    for limit in "12":
        monkeypatch.setattr("sys.argv", ["freeform", "receipts", "--limit", limit])
        freeform.main()
    assert "receipts: 8 lines of 2 questions" in capsys.readouterr().out


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_link_to_a_section_finds_its_heading(page):
    links = re.findall(r"\]\(([\w./-]+\.md)?#([^)]+)\)", page.read_text())
    targets = [(page.parent / file if file else page, anchor) for file, anchor in links]
    assert [(file.name, anchor) for file, anchor in targets if anchor not in anchors_of(file)] == []
