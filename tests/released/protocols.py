"""Scripted protocols. Run in a release's checkout, this writes that release's runs and gates."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from cusp_agents import calibrate, run
from cusp_agents.testing import ScriptedBackend
from tests.teams import scripted_team, seeded, write_questions

PROTOCOLS = {
    "paper": {"samples": 3},
    "choice": {
        "samples": 4,
        "rounds": 2,
        "waves": [2],
        "last_round": "choice",
        "carry": 2,
        "rotations": True,
        "orchestrator": {"model": "orchestrator", "answers": "exact"},
    },
    "static": {"kind": "static", "opinions": "both", "rotations": True},
}


def script(request, sampling):
    if request.labels:
        return {"A": 3, "B": 1 + len(request.prompt) % 3, "C": 1 + sampling.seed % 2}
    return seeded(request, sampling)


def team(name, **more):
    tables = ["subagents.a", "subagents.b", "subagents.c"]
    tables += [] if name == "static" else ["captioner", "orchestrator"]
    models = {table: ScriptedBackend(script, model=table.split(".")[-1]) for table in tables}
    return scripted_team(models, **PROTOCOLS[name], **more)


if __name__ == "__main__":
    for name in PROTOCOLS:
        with TemporaryDirectory() as folder:
            data, out = write_questions(Path(folder), 40), Path(sys.argv[1], name)
            run(team(name), data=data, out=out, limit=2)
            whole = run(team(name), data=data, out=Path(folder, "run"))
            calibrate(whole, 0.9).gate.save(out / "gate.json")
