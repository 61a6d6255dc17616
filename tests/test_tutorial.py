"""docs/tutorial.md, followed from top to bottom, with stand-ins for its two models."""

import base64
import io
import json
import math
import random
import re
import runpy
import shlex
from pathlib import Path

from PIL import Image

from cusp_agents import open_run
from cusp_agents.tuning.results import Tuning
from tests.loopback import Fault
from tests.servers.programs import REPOSITORY

PAGE = (REPOSITORY / "docs" / "tutorial.md").read_text()
STEP = re.compile(r"(.*?)^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
NOISE = {"gemma3:4b": 0.42, "qwen2.5vl:7b": 0.2}


def dots_in(picture):
    card = Image.open(picture).convert("L").resize((240, 240))
    return sum(card.getpixel((x, y)) < 128 for x in range(20, 240, 40) for y in range(20, 240, 40))


def counting(body):
    """A model that counts the dots with some noise, and doubts where it falls between options."""
    picture = base64.b64decode(body["messages"][-1]["images"][0])
    noise = random.Random(picture + body["model"].encode()).gauss(0, NOISE[body["model"]])
    seen = dots_in(io.BytesIO(picture)) + noise
    odds = {letter: math.exp(-3 * (seen - dots) ** 2) for dots, letter in enumerate("ABC", 4)}
    top = [{"token": t, "logprob": math.log(odds[t] / sum(odds.values()))} for t in odds]
    best = max(top, key=lambda each: each["logprob"])
    said = {"role": "assistant", "content": best["token"]}
    reply = {"message": said, "logprobs": [best | {"top_logprobs": top}]}
    return Fault(body=reply | {"done": True, "done_reason": "stop", "prompt_eval_count": 300})


def test_the_tutorial_leads_to_a_gated_team(server, cusp, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    server.models, server.always = re.findall(r"ollama pull (\S+)", PAGE), counting
    asked, printed = [], {}

    def person(prompt):
        asked.append(card := re.search(r"cards/\d+\.png", prompt)[0])
        return str(dots_in(card))

    names = {"input": person}
    for prose, language, code in STEP.findall(PAGE):
        if file := re.search(r"this as `(.+?)`", prose):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
            printed["python"] = capsys.readouterr().out
        elif language != "console":  # which are other programs' commands
            for program, *arguments in map(shlex.split, code.splitlines()):
                status, printed[arguments[0]], errors = cusp(*arguments)
                assert (program, status) == ("cusp", 0), printed[arguments[0]] + errors

    assert "with 90% confidence, at most 10.0% of accepted" in printed["tune"]
    tuning = Tuning.load("runs/first/tuning.json")
    assert tuning.chosen.price < tuning.alone[1].price / 2
    assert tuning.certified.count >= 0.6 * tuning.certified.total
    answers = dict(line.split() for line in printed["python"].splitlines())
    assert 0 < len(asked) < len(answers) == len(open_run("runs/live")) == 10
    assert sum(int(said) == dots_in(card) for card, said in answers.items()) >= 9
    assert all(int(answers[card]) == dots_in(card) for card in asked)

    file, variable = json.loads(Path("langgraph.json").read_text())["graphs"]["team"].split(":")
    sure = next(card for card in answers if card not in asked)
    data = base64.b64encode(Path(sure).read_bytes()).decode()
    picture = {"type": "image", "base64": data, "mime_type": "image/png"}
    message = {"role": "user", "content": [picture, "How many dots are there?\nA. 4\nB. 5\nC. 6"]}
    state = runpy.run_path(file)[variable].invoke({"messages": [message]})
    assert state["messages"][-1].text == answers[sure]
