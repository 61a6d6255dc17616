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


PRICES = {"cheap": 0.001, "fair": 0.002, "blind": 0.0001, "dear": 0.05}
ERRORS = {"cheap": 0.15, "fair": 0.12, "blind": 1.0, "dear": 0.1}


def invoices(count, seed):
    """Everyone misreads the date alike on a third of them, and `cheap` cannot read the total."""
    random = np.random.default_rng(seed)
    for number in range(count):
        gold = {name: int(random.integers(100, 999)) for name in ("number", "date", "total")}
        seen = gold | {"date": gold["date"] + int(random.random() < 1 / 3)}
        samples = {}
        for place, (member, rate) in enumerate(ERRORS.items(), 1):
            rates = {"total": 0.6} if member == "cheap" else {}
            slips = {name: random.random() < rates.get(name, rate) for name in seen}
            samples[member] = [{name: seen[name] + 1000 * place * slips[name] for name in seen}]
        id = f"{seed}-{number}"
        yield {"id": id, "group": id, "answer": gold, "samples": samples, "cost": PRICES}


def write(path, lines):
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def scored(cusp, folder, lines, *flags):
    """A run of `cusp score`, and its JSON lines."""
    file = write(folder.with_suffix(".jsonl"), lines)
    status, printed, errors = cusp("score", file, "--out", folder, "--json", *flags)
    assert status == 0, errors
    return folder, [json.loads(line) for line in printed.splitlines()]
