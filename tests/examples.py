"""Run the examples in a page of Markdown."""

import re
import tomllib

from PIL import Image

from cusp_agents import load_scenario
from cusp_agents.scenario.loading import shipped
from tests.langchain.models import Scripted

RAINFALL = shipped("scenarios") / "demo" / "rainfall.png"


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def unprinted_lines(page, capsys):
    """Run a page's Python in the current folder. Give what it promises to print and does not."""
    Image.open(RAINFALL).save("chart.png")
    names = {"llm": Scripted(replies=["April"])}
    missing = []
    for code in code_blocks(page, "python"):
        exec(code, names)
        printed = capsys.readouterr().out.splitlines()
        promised = re.findall(r"print\(.*\)  # (.*)", code)
        missing += [(line, printed) for line in promised if line not in printed]
    return missing


def load_scenarios(page, folder):
    """Load each TOML block of a page as a scenario. A fragment extends the demo."""
    scenarios = []
    for text in code_blocks(page, "toml"):
        settings = tomllib.loads(text)
        if "project" in settings:
            continue
        base = "" if "extends" in settings else 'extends = "demo"\n'
        (folder / "s.toml").write_text(base + text)
        scenarios.append(load_scenario(folder / "s.toml"))
    return scenarios
