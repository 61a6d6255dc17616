import asyncio
import json
import random

import pytest

from cusp_agents import open_run
from cusp_agents.records import Question
from cusp_agents.scoring import SamplesFile, score_samples
from cusp_agents.store.independence import content_key, independent_groups

ASKED = Question(id="a", text="What is 2 + 2?", choices=["Four", "1 2"], images=["f" * 64])


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"id": "b", "text": " what is\n2+2 ?", "choices": ["1  2", "FOUR"], "answer": 1}, True),
        ({"images": ["e" * 64]}, False),
        ({"choices": ["Four", "12"]}, False),
        ({"hint": "Count."}, False),
    ],
)
def test_the_key_is_of_what_is_asked(change, same):
    assert (content_key(ASKED.model_copy(update=change)) == content_key(ASKED)) is same


def test_questions_without_content_keep_keys_of_their_own():
    assert content_key(Question(id="a")) != content_key(Question(id="b"))


def groups_of(rows, folder):
    lines = [{"id": f"r{n}", "choices": [*"wxyz"], **row} for n, row in enumerate(rows)]
    (folder / "s.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))

    async def score():
        return [_ async for _ in score_samples(SamplesFile(folder / "s.jsonl"), folder / "run")]

    asyncio.run(score())
    return independent_groups(open_run(folder / "run"))


def letters(n, **fields):
    chance = random.Random(n)
    return {"answer": "AB"[n % 2], "samples": {m: chance.choice("AB") for m in "ab"}, **fields}


def shares(n, **fields):
    chance = random.Random(n)
    return {"answer": "A", "samples": {"a": {k: chance.random() for k in "ABCD"}}, **fields}


@pytest.mark.parametrize(
    ("rows", "independent"),
    [
        pytest.param([letters(n) for n in range(31)], 31, id="no text, and replies that coincide"),
        pytest.param([letters(n) for n in range(31)] * 3, 31, id="that file three times"),
        pytest.param([shares(n % 7) for n in range(17)], 7, id="no text, and copied probabilities"),
        pytest.param([shares(n, question=f"Q{n % 5}?") for n in range(17)], 5, id="drawn again"),
        pytest.param([letters(n, question="A dog?") for n in range(9)], 9, id="a template"),
        pytest.param([shares(n, question="A dog?") for n in range(25)], 25, id="with one answer"),
        pytest.param(
            [shares(n, question="A dog?", image=f"{n % 4}.png") for n in range(9)], 4, id="images"
        ),
        pytest.param([shares(n, question="Q?", group=n % 3) for n in range(9)], 3, id="groups"),
        pytest.param(
            [shares(0, group="g"), shares(1, group="g"), shares(1, group="h"), shares(2)],
            2,
            id="a copy joins two groups",
        ),
    ],
)
def test_copies_count_once_and_distinct_rows_stay_apart(rows, independent, tmp_path):
    groups = groups_of(rows, tmp_path)
    assert len(groups) == len(rows)
    assert len(set(groups.values())) == independent
    assert all(groups[label] == label <= item for item, label in groups.items())
