"""The shared cases of replies that were once misread. Their README gives the format."""

import json
import math
import re
from pathlib import Path

import pytest

from cusp_agents import pool, read_choice
from cusp_agents.store import Run
from tests.loopback import Fault
from tests.teams import write_scenario

FILES = sorted((Path(__file__).parents[2] / "shared" / "data" / "cases").rglob("*.jsonl"))
CASES = [json.loads(line) for file in FILES for line in file.read_text().splitlines()]
REPLIES = [
    pytest.param(case, id=case["id"], marks=[pytest.mark.models] * ("nli" in case.get("flags", ())))
    for case in CASES
    if not case["id"].startswith("files")  # tests/datasets has those kinds
]
# Reading these would take a guess, so they are left to the judge.
UNSETTLED = {"The answer is (42)."}  # accountants write -42 so


def agrees(found, wanted):
    if isinstance(wanted, dict):
        checks = {
            "at_least": lambda x: found is not None and found >= x,
            "matches": lambda x: re.search(x, found or "", re.IGNORECASE),
            "has": lambda x: all(part in (found or "") for part in x),
            "lacks": lambda x: not any(part in (found or "") for part in x),
        }
        if wanted.keys() <= checks.keys():
            return all(checks[name](value) for name, value in wanted.items())
        return found is not None and all(agrees(found.get(k), v) for k, v in wanted.items())
    if isinstance(wanted, list):
        return found is not None and len(found) == len(wanted) and all(map(agrees, found, wanted))
    if isinstance(wanted, str):
        return str(found).rstrip(".").lower() == wanted.rstrip(".").lower()
    return found is wanted if None in (found, wanted) else found == pytest.approx(wanted, abs=0.02)


def body_of(reply, structured):
    reply = reply if isinstance(reply, dict) else {"content": reply}
    tokens = reply.get("tokens", [])
    content = reply.get("content", "".join(token for token, _ in tokens))
    if structured and "if_schema" in reply:
        content = json.dumps({"instruction": reply["if_schema"]})
    places = [
        {
            "token": token,
            "top_logprobs": [{"token": t, "logprob": p and math.log(p)} for t, p in top],
        }
        for token, top in tokens
    ]
    choice = {
        "message": {"content": content, **reply.get("message", {})},
        "finish_reason": reply.get("finish_reason", "stop"),
        "logprobs": {"content": places} if places else None,
    }
    return {"choices": [choice]}


def asked(case, cusp, server, picture, profile):
    replies = {name: r if isinstance(r, list) else [r] for name, r in case["replies"].items()}
    model = server.model("openai", concurrency=1)
    members = {
        n: {"model": n, "form": case.get("form", "json"), **model} for n in "ab" if n in replies
    }
    table = {"samples": 3, "profile": profile, "subagents": members, **case.get("settings", {})}
    table |= {
        role: {"model": role, **model} for role in ("captioner", "orchestrator") if role in replies
    }
    table |= {"rounds": 1} if "orchestrator" in replies else {"kind": "static"}
    (said,) = replies.get("orchestrator", [{}])
    replies["orchestrator"] = [said.get("instruction", "What is shown?"), said.get("answer", "A")]

    def reply(body):
        left = replies[body["model"]]
        return Fault(body=body_of(left.pop(0) if left[1:] else left[0], "response_format" in body))

    server.always = reply
    if listing := case.get("listing"):
        server.listing = Fault(body=listing.encode() if isinstance(listing, str) else listing)
    choices = case.get("choices", [])
    options = [part for choice in choices for part in ("--choice", choice)]
    file = write_scenario(picture.with_name("s.toml"), table)
    _, out, _ = cusp("ask", "Which?", "--image", picture, *options, "--scenario", file, "--json")
    trace = json.loads(out)
    answer, last = trace["answer"], trace["rounds"][-1]
    turns = (body["messages"][-1]["content"] for body in server.bodies if body["model"] == "a")
    sent = [turn[-1]["text"] for turn in turns if isinstance(turn, list)]
    places = list(zip("ABCD", choices, strict=False))
    return answer | {
        "answer": answer["value"],
        "uncertainty": last["scores"] and last["scores"]["uncertainty"],
        "evidence": next(iter(last["handed_back"]), None),
        "caption": trace["caption"],
        "sent": sent[-1],
        "moved": " ".join(a for a, text in places if any(f"{a}. {text}" not in s for s in sent)),
    }


def ran(case, cusp, server, picture):
    folder = picture.parent
    for name in ("pic.png", "ramp16.png"):
        (folder / name).write_bytes(picture.read_bytes())
    data = folder / case["file"]
    data.write_text(case.get("text") or "\n".join(map(json.dumps, case["rows"])))
    server.always = lambda body: Fault(body=body_of(case["reply"], False))
    table = {"kind": "static", "subagents": {"a": {"model": "a", **server.model("openai")}}}
    table["judge"] = {"kind": "exact"}
    scenario = write_scenario(folder / "s.toml", table)
    status, _, notes = cusp("run", scenario, "--data", data, "--out", folder / "run")
    if status:
        return {"error": notes, "notes": notes}
    traces = sorted(Run(folder / "run"), key=lambda trace: trace.position)
    correct = [trace.correct for trace in traces]
    return {"correct": correct, "images": len(traces[-1].question.images), "notes": notes}


def outcomes(case, cusp, request):
    if case["via"] == "read_choice":
        yield {"choice": read_choice(case["reply"], case["choices"])}
    elif case["via"] == "pool":
        found = pool(case["samples"], choices=case.get("choices", ()))
        yield {"answer": found.answer, "uncertainty": found.uncertainty}
    elif case["via"] == "score":
        file = request.getfixturevalue("tmp_path") / "row.jsonl"
        file.write_text(json.dumps({"id": "q", **case["row"]}))
        _, out, said = cusp("score", file, "--json", *case["flags"])
        yield json.loads(out) if out else {"error": said}
    elif case["via"] == "run":
        yield ran(case, cusp, *map(request.getfixturevalue, ("server", "picture")))
    else:
        server, picture = map(request.getfixturevalue, ("server", "picture"))
        for profile in ("capable", "small"):
            yield asked(case, cusp, server, picture, profile)


@pytest.mark.parametrize("case", REPLIES or [None])
def test_a_reply_is_read_as_it_was_meant(case, shared_data, cusp, request):
    wanted = case["expected"] if isinstance(case["expected"], list) else [case["expected"]]
    if UNSETTLED & set(map(str, case.get("row", {}).get("samples", {}).get("a", ()))):
        wanted = [{"correct": False, "graded_by": "unsettled"}]
    for found in outcomes(case, cusp, request):
        assert any(all(agrees(found.get(k), v) for k, v in one.items()) for one in wanted), found
