import pytest

from cusp_agents import pool
from cusp_agents.judges import create_judge, with_prefilter, wrap_judge
from cusp_agents.judges.grading import settle_grades
from cusp_agents.judges.llm import LlmJudge
from cusp_agents.judges.local import DEFAULT_MODEL
from cusp_agents.parts.grading import assess
from cusp_agents.records import Question
from cusp_agents.scenario import JudgeSpec
from cusp_agents.testing import ScriptedBackend, ScriptedJudge


@pytest.mark.parametrize(
    ("reply", "entails"),
    [
        ('{"entails": true}', True),
        ('```json\n{"entails": false}\n```', False),
        ("Yes.", True),
        ("No idea", None),
        ('{"entails": "perhaps"}', None),
        ("", None),
    ],
)
async def test_the_llm_judge_validates_its_reply_and_sends_no_image(reply, entails):
    backend = ScriptedBackend(reply)
    (verdict,) = await LlmJudge(JudgeSpec(model="m"), backend).entails([("x", "y")])
    assert (verdict.entails, verdict.error is None) == (entails, entails is not None)
    assert backend.requests[0].images == ()


async def test_no_pair_is_asked_twice_and_a_judge_that_raises_gives_failed_verdicts():
    inner = ScriptedJudge(lambda a, b: 1 / len(a) > 0)
    judge = wrap_judge(inner)
    await judge.entails([("x", "y"), ("x", "y")])
    await judge.in_round(1).entails([("x", "y")])
    assert inner.asked == [("x", "y")]
    (verdict,) = await judge.entails([("", "y")])
    assert (verdict.entails, "ZeroDivisionError" in verdict.error) == (None, True)


@pytest.mark.models
def test_the_nli_judge_groups_by_meaning():
    samples = ["A man is playing a guitar", "A guitar is being played by a man", "A dog runs"]
    result = pool({"a": samples, "b": ["a dog runs"]}, judge="nli")
    assert [opinion.counts for opinion in result.round.opinions] == [[2, 1], [0, 1]]
    words = pool({"a": ["Error", "FUSION", "Size", "Weight", "Gray", "Grey"]}, judge="nli")
    assert words.round.opinions[0].counts == [1, 1, 1, 1, 2]


@pytest.mark.models
async def test_the_prefilter_spares_the_judge_distant_pairs():
    inner, near = ScriptedJudge(lambda a, b: True), ("The car is red", "It is a red car")
    judge = with_prefilter(inner, JudgeSpec(prefilter=0.6))
    verdicts = await judge.entails([("The car is red", "Fish swim"), near])
    assert ([verdict.entails for verdict in verdicts], inner.asked) == ([False, True], [near])


@pytest.mark.models
async def test_an_over_long_pair_is_a_failed_verdict():
    (verdict,) = await create_judge("nli").entails([("word " * 900, "word")])
    assert (verdict.entails, "tokens" in verdict.error) == (None, True)


@pytest.mark.models
@pytest.mark.parametrize(("precision", "tolerance"), [("full", 1e-5), ("auto", 1e-3)])
async def test_the_nli_judges_scores_are_those_of_plain_transformers(precision, tolerance):
    """The default precision rounds the weights to float16, which has three digits."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    pairs = [
        ("A man plays a red guitar", "A person is making some noise"),
        ("It is a big dog", "It is a big pet"),
    ]
    model = AutoModelForSequenceClassification.from_pretrained(DEFAULT_MODEL).requires_grad_(False)
    tokenizer, label = (
        AutoTokenizer.from_pretrained(DEFAULT_MODEL),
        model.config.label2id["entailment"],
    )
    plain = [
        float(model(**tokenizer(*pair, return_tensors="pt")).logits[0].softmax(0)[label])
        for pair in pairs
    ]
    judge = create_judge(JudgeSpec(kind="nli", options={"precision": precision}))
    assert [v.score for v in await judge.entails(pairs)] == pytest.approx(plain, abs=tolerance)


async def test_the_judge_settles_what_rules_leave_open_and_nothing_else():
    judge = ScriptedJudge(lambda premise, hypothesis: True)
    plain = await settle_grades(Question(id="q", answer="3 sofas"), ["3 couches", "4 sofas"], judge)
    assert plain.judged == {"3 couches": True}

    gold, given = '{"item": "sofa", "count": 3}', '{"item": "couch", "count": 3}'
    question = Question(id="q", answer=gold)
    assert assess(question, choice=None, value=given) == (False, "unsettled")
    settled = await settle_grades(question, [given, '{"item": "couch", "count": 4}'], judge)
    assert assess(settled, choice=None, value=given) == (True, "judge")
    assert assess(settled, choice=None, value=given.replace("3", "4")) == (False, "value")
