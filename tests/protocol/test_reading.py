"""Reading what capable models really say: JSON, preambles, and replies that run on."""

import pytest

from cusp_agents import pool
from cusp_agents.judges.llm import LlmJudge
from cusp_agents.parts.grading import grade
from cusp_agents.protocol import read_instruction
from cusp_agents.protocol.client import read_reply, rotations
from cusp_agents.records import Draw, Question
from cusp_agents.replies.evidence import read_evidence
from cusp_agents.scenario import JudgeSpec
from cusp_agents.testing import ScriptedBackend

TREES = ["oak", "birch", "larch", "yew"]
WANTED = "Which way does the arrow point?"


def cut(text):
    return Draw(status="cut_off", text=text)


@pytest.mark.parametrize("one_sentence", [False, True])
@pytest.mark.parametrize(
    "reply",
    [
        f'{{"plan": "Ask: is it \\"left\\"?", "instruction": "{WANTED}"}}',
        f"```json\n{{'instruction': '{WANTED}'}}\n```",
        f"Certainly! {WANTED}",
        f"Alright, let me think.\n\n{WANTED}\n\nThis will settle it.",
        f"## Step 2\nHere's my next question:\n> **{WANTED}**",
        f"Plan: the direction decides it.\n**Instruction:** {WANTED}",
        f"I have no view of the image. {WANTED}",
        f"1. {WANTED}\n2. What colour is it?",
    ],
)
def test_the_instruction_is_found_among_other_words(reply, one_sentence):
    assert read_instruction(Draw(text=reply), one_sentence=one_sentence) == WANTED


@pytest.mark.parametrize(
    ("draw", "found"),
    [
        (Draw(text=f"There is one arrow. {WANTED}"), f"There is one arrow. {WANTED}"),
        (Draw(text="Décris la flèche."), "Décris la flèche."),
        (Draw(text="Sure!"), None),
        (Draw(text="Here is my question:"), None),
        (Draw(text='{"plan": "Look at it."}'), None),
        (cut(f"{WANTED} I ask because the"), WANTED),
        (cut(f'{{"instruction": "{WANTED}", "plan": "Once I'), WANTED),
        (cut('{"plan": "Is it left? Maybe.", "instruction": "Which way'), None),
        (cut("The arrow matters. Which way does"), None),
    ],
)
def test_only_a_whole_instruction_counts(draw, found):
    assert read_instruction(draw) == found


@pytest.mark.parametrize(
    ("text", "choices", "claim"),
    [
        ("(C) larch\nIt sheds its needles, unlike the", TREES, "larch"),
        ("The bark is white, so the answer is B. Birches also", TREES, "birch"),
        ("Yew.\n\nThe red berries", TREES, "yew"),
        ('{"answer": "D", "reasoning": "It is not A, as', TREES, "yew"),
        ("Answer: 42 cm\nTo see why, add", [], "42 cm"),
        ("Lisbon.\n\nThe bridge in the", [], "Lisbon"),
        ("A. oak: lobed leaves, no.\nB. birch: white", TREES, None),
        ("Consider the oak. Its leaves are", TREES, None),
        ("The answer is B. Wait, the bark looks", TREES, None),
        ("The answer is B, unless the", TREES, None),
        ('{"reasoning": "The answer is B. But', TREES, None),
        ("Answer: 12", [], None),
        ("Let's count them.\nFirst row:", [], None),
    ],
)
def test_an_answer_counts_only_if_it_was_whole_before_the_cut(text, choices, claim):
    read = read_reply(cut(text), choices, run_on=True)
    assert (read.claim, read.status, read.text) == (claim, "ok" if claim else "cut_off", text)
    assert read_reply(cut(text), choices).status == "cut_off"


def test_the_reasoning_of_a_structured_answer_is_not_read():
    draw = Draw(text='{"reasoning": "One might say the answer is A.", "answer": "C"}')
    assert read_reply(draw, TREES).claim == "larch"


@pytest.mark.parametrize(
    ("draw", "form", "claim"),
    [
        (
            Draw(text=r'{"claim": "It reads \beta \times \theta"}'),
            "json",
            r"It reads \beta \times \theta",
        ),
        (Draw(text=r'{"claim": "Two\nlines, \"quoted\" \u00e9"}'), "json", 'Two lines, "quoted" é'),
        (Draw(text="{'claim': 'The dog's bowl'}"), "json", "The dog's bowl"),
        (Draw(text='{claim: "It says "EXIT", in red",}'), "json", 'It says "EXIT", in red'),
        (Draw(text='{"claim": 2.5} as asked'), "json", "2.5"),
        (Draw(text='{"claim": null}'), "json", None),
        (cut('{"claim": "A kite"}\nIt flies above'), "json", "A kite"),
        (cut('{"claim": "A kite above'), "json", None),
        (Draw(text="Of course! A kite. It flies."), "text", "A kite"),
        (cut("A kite. It flies above"), "text", "A kite"),
        (cut("A kite that is not"), "text", None),
    ],
)
def test_a_claim_survives_loose_json_and_running_on(draw, form, claim):
    assert read_evidence(draw, form, run_on=True).claim == claim


@pytest.mark.parametrize(
    ("draw", "entails"),
    [
        (cut('{"entails": true, "why": "both'), True),
        (cut("No.\n\nThe second adds"), False),
        (cut("No"), None),
        (cut('{"entails": tr'), None),
        (Draw(text="```json\n{'entails': False}```"), False),
    ],
)
async def test_a_verdict_counts_if_it_was_whole(draw, entails):
    judge = LlmJudge(JudgeSpec(kind="llm", model="m"), ScriptedBackend(draw))
    assert (await judge.entails([("a", "b")]))[0].entails is entails


@pytest.mark.parametrize(
    ("choices", "orders"),
    [
        (["sample A", "sample B"], [[0, 1], [1, 0]]),
        (["x", "y", "None of the above"], [[0, 1, 2], [1, 0, 2]]),
        (["x", "y", "(A) and (B)"], [[0, 1, 2]]),
        (["x", "y", "Neither A nor B", "z"], [[0, 1, 2, 3]]),
        (["x", "y", "All of the above", "z"], [[0, 1, 2, 3]]),
    ],
)
def test_no_rotation_changes_what_an_option_means(choices, orders):
    assert rotations(choices) == orders


def test_options_with_one_text_are_one_answer():
    choices = ["ash", "elm", "ash"]
    found = pool({"a": ["A"], "b": ["C"], "c": {"A": 0.5, "C": 0.5}}, choices=choices)
    assert (found.answer, found.uncertainty, found.conflict) == ("ash", 0, 0)
    assert grade(Question(id="q", choices=choices, answer=2), choice=0, value="ash")
