"""GPT-4o's recorded replies, through a server that cuts them at the token limit."""

import json
import re

import pytest

from cusp_agents import run
from tests.loopback import Fault


def test_the_token_limit_costs_no_accuracy(shared_data, server, cusp, tmp_path):
    lines = (shared_data / "outputs" / "mmmu_pro_standard10.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if len(set(row["choices"])) > 1]
    replies = [row["responses"]["gpt-4o-direct"] for row in rows]
    asked = [
        {"id": n, "question": f"Number {n}?", "choices": row["choices"], "answer": row["answer"]}
        for n, row in enumerate(rows)
    ]

    def cut(body):
        number = re.search(r"Number (\d+)", str(body["messages"]))
        text = replies[int(number[1])] if number else "A"
        room = 3 * body["max_tokens"]  # characters; a token has more than three on average
        return Fault(content=text[:room], finish="length" if text[room:] else "stop")

    server.always = cut
    member = server.model("openai", model="a", deterministic=True)
    settings = {
        "subagents": {"a": member},
        "data.text_only": "keep",
        "data.answer_format": "letter",
    }
    served = run([], data=asked, overrides=settings, out=tmp_path / "run").summaries()
    whole = (row | {"samples": {"a": [reply]}} for row, reply in zip(asked, replies, strict=True))
    (tmp_path / "whole.jsonl").write_text("\n".join(map(json.dumps, whole)))
    scored = cusp("score", tmp_path / "whole.jsonl", "--json", "--set", "answer_format=letter")[1]
    right = sum(json.loads(line)["correct"] for line in scored.splitlines())
    print(f"{len(rows)} questions, right: {right} whole, {sum(s.correct for s in served)} served")
    assert right > 0.4 * len(rows)
    assert sum(summary.correct for summary in served) == pytest.approx(right, abs=len(rows) / 100)
