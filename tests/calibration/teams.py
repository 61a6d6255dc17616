"""Members of known skill: two good ones that err apart, a copy of the first, and a guesser."""

import json

import numpy as np
from scipy.special import softmax

CHOICES = ["ant", "bee", "cat", "dog"]


def rows(count, seed, copies=1, skills=(1.6, 1.4)):
    random = np.random.default_rng(seed)
    for number in range(count):
        gold = int(random.integers(4))
        first, second, guess = (
            softmax(3 * (skill * np.eye(4)[gold] + random.normal(size=4))) for skill in (*skills, 0)
        )
        opinions = {"guesser": guess, "first": first, "echo": first, "second": second}
        for copy in range(copies):
            yield {
                "id": f"{seed}-{number}-{copy}",
                "group": f"{seed}-{number}",
                "choices": CHOICES,
                "answer": "ABCD"[gold],
                "samples": {
                    n: dict(zip("ABCD", p.tolist(), strict=True)) for n, p in opinions.items()
                },
            }


def write(path, lines):
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def scored(cusp, folder, lines, *flags):
    """A run of `cusp score`, and its JSON lines."""
    file = write(folder.with_suffix(".jsonl"), lines)
    status, printed, errors = cusp("score", file, "--out", folder, "--json", *flags)
    assert status == 0, errors
    return folder, [json.loads(line) for line in printed.splitlines()]
