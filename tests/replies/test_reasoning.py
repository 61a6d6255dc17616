import pytest

from cusp_agents import pool, read_choice
from cusp_agents.replies.families import family_of, shipped_families
from cusp_agents.replies.reasoning import spoken
from cusp_agents.replies.short_answers import read_answer
from cusp_agents.scenario import load_scenario
from cusp_agents.store.identity import RunIdentity

TREES = ["oak", "fern", "pine"]
WRAPPERS = [pair for family in shipped_families().values() for pair in family.wrappers]


@pytest.mark.parametrize(("opening", "closing"), WRAPPERS)
def test_reasoning_is_never_the_answer(opening, closing):
    assert read_choice(f"{opening}The answer is A. No.{closing}C", TREES) == 2
    assert spoken(f"Maybe moss.{closing}\nPine") == "Pine"
    assert read_choice(f"{opening}The answer is A, unless", TREES) is None
    samples = {"a": [f"{opening}Needles.{closing}Pine", f"{opening}Hm"], "b": ["Pine"]}
    assert pool(samples).uncertainty == 0


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("analysisTwo pairs.assistantfinal4", "4"),
        ("analysisWe must count", None),
        ("analysis of soil", "analysis of soil"),
        (
            "<|channel|>analysis<|message|>3?<|end|><|start|>assistant<|channel|>final<|message|>4",
            "4",
        ),
        ("It was built in <|begin_of_box|>Ghent<|end_of_box|>, I think.", "Ghent"),
        ("elm<｜end▁of▁sentence｜>", "elm"),
        ("7<end_of_turn>\n<start_of_turn>user\nAnd now?<start_of_turn>model\nAnswer: 8", "7"),
        ("<|im_start|>user\nHow many?<|im_end|>\n<|im_start|>assistant\n5<|im_end|>", "5"),
        ("**Answer:** 2\n\n**Question 2:** And cats?\nAnswer: 9", "2"),
        ("2\nQ: And cats?\nAnswer: 9", "2"),
        ("Let me restate it.\nQuestion: How many cats?\nAnswer: 9", "9"),
    ],
)
def test_control_tokens_and_made_up_turns_are_left_out(reply, answer):
    assert read_answer(reply) == answer


def test_a_family_is_found_by_the_models_name():
    assert family_of("openai/GPT-5-mini").token_field == "max_completion_tokens"
    assert family_of("gpt-5.2").least_reasoning == "none"
    assert family_of("gemma4:12b").prefill is False
    assert family_of("gemma3:4b").prefill is None


def test_a_scenario_extends_the_table_and_an_empty_one_is_no_part_of_its_identity():
    own = {"wrappers": [["<<hm", "hm>>"]], "reasoning_room": 9}
    changes = {"subagents.new.model": "gpt-5-owl", "families.owl": own}
    scenario = load_scenario(load_scenario("demo", changes))
    quirks = scenario.model_specs()["subagents.new"].connection().quirks()
    assert (quirks.reasoning_room, quirks.least_reasoning) == (9, "minimal")
    assert spoken("<<hm Oak? hm>> Pine", quirks.wrappers) == "Pine"
    assert not [key for key in RunIdentity.of(load_scenario("demo")).settings if "famil" in key]
