import json

import numpy as np
import pytest

from cusp_agents import calibrate_sets
from tests.calibration.teams import CHOICES, rows, scored, write


@pytest.mark.parametrize("copies", [1, 3])
def test_the_threshold_is_the_conformal_rank_among_groups(cusp, tmp_path, copies):
    def row(n, copy):
        shares = {"A": (n + 1) / 100, "B": 1 - (n + 1) / 100}
        known = {"choices": ["x", "y"], "answer": "A", "samples": {"a": shares}}
        return {"id": f"{n}-{copy}", "group": n, **known}

    lines = [row(n, copy) for n in range(29) for copy in range(copies)]
    found = calibrate_sets(scored(cusp, tmp_path / "run", lines)[0], 0.1)
    assert found.sets.threshold == pytest.approx(0.03)  # the floor(0.1 × 30)-th lowest
    assert (found.options["1-0"], found.options["2-0"]) == (["y"], ["y", "x"])


def test_sets_cover_new_questions_and_a_degraded_one_keeps_every_option(cusp, tmp_path):
    run, _ = scored(cusp, tmp_path / "run", rows(300, 1))
    status, printed, _ = cusp("calibrate", run, "--sets", "--risk", 0.05)
    assert (status, "95%" in printed) == (0, True)
    fresh = list(rows(400, 2))
    fresh[0]["samples"]["second"] = [None]
    file = write(tmp_path / "fresh.jsonl", fresh)
    printed = cusp("score", file, "--sets", run / "sets.json", "--json")[1]
    sets = [json.loads(line)["options"] for line in printed.splitlines()]
    golds = [CHOICES["ABCD".index(row["answer"])] for row in fresh]
    assert 0.92 < np.mean([gold in kept for gold, kept in zip(golds, sets, strict=True)]) < 0.99
    assert sets[0] == CHOICES
    assert np.mean([*map(len, sets)]) < 2.5

    for row in fresh:
        del row["samples"]["echo"]
    status, _, errors = cusp("score", write(file, fresh), "--sets", run / "sets.json")
    assert (status, "other settings" in errors) == (2, True)
