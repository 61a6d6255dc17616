import pytest

from cusp_agents.causes import CAUSES, cause_of
from cusp_agents.causes.terms import named
from cusp_agents.consensus import create_aggregator
from cusp_agents.parts.grading import graded
from cusp_agents.plans import Plan, RoundPlan
from cusp_agents.records import Answer, Branch, Change, Counterfactual, Decision, Question, Trace
from tests.evaluation.runs import OPTIONS, make_round, static_traces, trajectories

ASKED = "Which plant grows on the north wall?"
QUESTION = Question(id="q", text=ASKED, choices=OPTIONS, answer=0)
CAPTION = "A brick wall with a plant on it."
FOREIGN = "A map of Texas with rivers."
RIGHT, WRONG = {a: [0] * 4 for a in "abc"}, {a: [1] * 4 for a in "abc"}
SPLIT = {"a": [0, 0, 0, 1], "b": [1, 1, 1, 0], "c": [1, 1, 1, 2]}


def option(index, shares=None):
    return Answer(text=OPTIONS[index], value=OPTIONS[index], choice=index, probabilities=shares)


def described(classes=("A brick wall.",), draws=RIGHT, instruction="What is on the wall?"):
    round_ = make_round(draws, [*classes], multiple_choice=False)
    return round_.model_copy(update={"instruction": instruction})


def chosen(draws, instruction=ASKED, **more):
    return make_round(draws, OPTIONS).model_copy(update={"instruction": instruction, **more})


def trajectory(*rounds, answer=None, question=QUESTION, caption=CAPTION, **more):
    rounds = [
        each.model_copy(update={"index": n, "step": n, "handed_back": [each.statement or ""]})
        for n, each in enumerate(rounds)
    ]
    plan, answer = Plan(rounds=[RoundPlan()]), answer or option(1)
    trace = Trace(question=question, plan=plan, caption=caption, rounds=rounds, answer=answer)
    return graded(trace.model_copy(update=more), question)


def pooled(*rounds, plans=None, question=QUESTION):
    plan, made = Plan(rounds=plans or [RoundPlan(asks="question")], answer_by="pool"), []
    for n, each in enumerate(rounds):
        made.append(
            create_aggregator(plan=plan).conclude(
                each.model_copy(update={"index": n, "step": n}), made
            )
        )
    answer = made[-1].team_answer
    return graded(Trace(question=question, plan=plan, rounds=made, answer=answer), question)


def knowing(trace, kind, answer, instructions=(), **place):
    change = Change(kind=kind, **place)
    found = Counterfactual(change=change, answer=answer, instructions=[*instructions])
    return trace.model_copy(update={"counterfactuals": [*trace.counterfactuals, found]})


def laid(trace):
    cause = cause_of(trace)
    return cause.kind, cause.role, *cause.members


def test_only_a_wrong_answer_of_the_team_has_a_cause():
    right, wrong = pooled(chosen(RIGHT)), pooled(chosen(WRONG))
    assert cause_of(right) is None
    assert cause_of(pooled(chosen(WRONG), question=Question(id="q", choices=OPTIONS))) is None

    def gated(own, final):
        decision = Decision(action="escalate", signal="doubt", score=1, threshold=0, proposed=own)
        return wrong.model_copy(update={"decision": decision, "answer": final})

    assert cause_of(gated(right.answer, None)) is None
    assert cause_of(gated(wrong.answer, right.answer)).kind == "unseen"


def test_an_ensemble_is_blind_or_outvotes_the_member_that_sees():
    assert laid(pooled(chosen(WRONG))) == ("unseen", "subagent")
    cause = cause_of(pooled(chosen(SPLIT)))
    assert (
        cause.sentence == "The right evidence lost: a had “moss”, outvoted by b and c with “fern”."
    )
    assert (cause.members, cause.unasked) == (("b", "c"), ())


def test_free_form_classes_are_graded_as_answers():
    question = Question(id="q", text="How many bricks?", answer="12")
    seen = pooled(described(["twelve", "11", "3"], SPLIT), question=question)
    assert laid(seen) == ("outvoted", "subagent", "b", "c")
    assert laid(pooled(described(["13", "11", "3"], SPLIT), question=question))[0] == "unseen"


def test_a_missing_member_is_the_cause_only_if_it_could_have_turned_the_vote():
    close = {"a": [0, 1, 1, 1], "b": [0, 0, 1, 1]}
    assert laid(pooled(chosen(close, planned=[*"abc"]))) == ("down", "subagent", "c")
    assert laid(pooled(chosen(close | {"c": [None] * 4}))) == ("unreadable", "subagent", "c")
    assert laid(pooled(chosen(WRONG, planned=[*"abcd"])))[0] == "unseen"
    assert laid(pooled(chosen({"a": [None]}))) == ("unreadable", "subagent", "a")


def test_no_answer_is_laid_on_whoever_owed_it():
    mumbled = trajectory(chosen(RIGHT), answer=Answer(status="cut_off", text="Well,"))
    assert laid(mumbled) == ("unreadable", "orchestrator")
    failed = trajectory(chosen(RIGHT), answer=Answer(status="failed", error="timeout"))
    assert laid(failed) == ("down", "orchestrator")
    assert laid(Trace(question=QUESTION, error="500", failed_role="captioner")) == (
        "unfinished",
        "captioner",
    )
    assert laid(Trace(question=QUESTION, error="a.png is no image")) == ("unfinished", None)


def test_a_later_round_can_undo_a_right_answer():
    plans = [
        RoundPlan(asks="question", weight=1),
        RoundPlan(asks="evidence"),
        RoundPlan(asks="question", sees=["evidence"], weight=0.5),
    ]
    narrow = chosen({a: [0, 0, 0, 1, 1] for a in "abc"})
    assert laid(pooled(narrow, described(), chosen(WRONG), plans=plans))[0] == "swayed"
    too_late = cause_of(pooled(chosen(WRONG), described(), chosen(RIGHT), plans=plans))
    assert too_late.kind == "outvoted"
    assert "a, b and c had “moss” in R2" in too_late.sentence


def test_members_who_were_right_in_an_earlier_round_did_see_it():
    cause = cause_of(trajectory(described(["It is moss."]), chosen(WRONG)))
    assert (cause.kind, cause.role) == ("swayed", None)
    assert cause.sentence.startswith("a, b and c had “It is moss” in R0")


def test_good_evidence_is_overruled_unless_the_caption_did_it():
    trace = trajectory(described(), chosen(RIGHT), answer=option(1, [0.45, 0.55, 0, 0]))
    assert laid(trace) == ("overruled", "orchestrator")
    assert cause_of(trace).unasked == (Change(kind="no_caption"),)
    assert laid(knowing(trace, "no_caption", option(0, [0.9, 0.1, 0, 0])))[0] == "caption"
    assert laid(knowing(trace, "no_caption", option(0, [0.55, 0.45, 0, 0])))[0] == "overruled"
    for caption in ("A fern on a brick wall.", FOREIGN):
        suspect = trace.model_copy(update={"caption": caption})
        assert laid(suspect)[0] == "overruled"  # a caption's words alone prove nothing


def test_an_instruction_is_lost_unless_the_members_miss_the_question_too():
    trace = trajectory(described(), chosen(SPLIT, "Which is the tallest?"))
    assert laid(trace) == ("instruction", "orchestrator")
    assert laid(knowing(trace, "direct", option(0)))[0] == "instruction"
    assert laid(knowing(trace, "direct", option(1)))[0] == "outvoted"
    assert cause_of(trajectory(described(), chosen(SPLIT))).unasked == ()


def test_a_hint_that_never_reached_the_members_takes_a_counterfactual():
    question = QUESTION.model_copy(update={"hint": "North is to the left."})
    trace = trajectory(chosen(WRONG), question=question)
    assert laid(trace)[0] == "unseen"
    assert laid(knowing(trace, "direct", option(0, [0.8, 0.2, 0, 0])))[0] == "instruction"


def test_an_instruction_that_most_members_got_right_is_not_at_fault():
    draws = {"a": [0, 0, 0, 1, 1], "b": [0, 0, 0, 1, 1], "c": [1] * 5}
    assert laid(trajectory(chosen(draws, "Which is it?"))) == ("outvoted", "subagent", "c")


def test_a_caption_of_something_else_can_lead_the_instruction_astray():
    rounds = described(), chosen(WRONG, "Which grows by the rivers of Texas?")
    trace = trajectory(*rounds, caption=FOREIGN)
    assert laid(trace)[0] == "instruction"
    assert "may have lost" in cause_of(trace).sentence
    assert laid(knowing(trace, "no_captioner", option(1)))[0] == "instruction"
    assert laid(knowing(trace, "no_captioner", option(0), ["What?", "Which?"]))[0] == "instruction"
    assert laid(knowing(trace, "no_captioner", option(0), ["What?", ASKED]))[0] == "caption"


def test_open_rounds_take_sides_by_naming_an_option():
    assert laid(trajectory(described(["It is moss."])))[0] == "overruled"
    assert laid(trajectory(described(["Moss", "A fern", "Red"], SPLIT)))[0] == "outvoted"
    assert laid(trajectory(described(["A fern."])))[0] == "unseen"
    assert laid(trajectory(described(instruction="Is it sunny?")))[0] == "instruction"
    assert laid(trajectory(described(["It is not moss."]))) == ("unknown", None)


def test_a_bare_reply_to_another_question_is_no_evidence():
    question = Question(id="q", text="How many red bricks are cracked?", answer="3")
    answer = Answer(text="5", value="5")
    other = trajectory(
        described(["3"], instruction="How many walls?"), question=question, answer=answer
    )
    same = trajectory(described(["3"], instruction=question.text), question=question, answer=answer)
    assert (laid(other)[0], laid(same)[0]) == ("unknown", "overruled")


def test_a_minority_statement_is_right_if_the_answer_under_it_is():
    round_ = described(["A soft green carpet", "Long fronds", "Red"], SPLIT)
    trace = trajectory(round_)
    assert laid(trace)[0] == "unknown"
    assert Change(kind="class", round=0, class_index=0) in cause_of(trace).unasked
    carried = round_.model_copy(update={"branches": [Branch(class_index=0, answer=option(0))]})
    for told in (trajectory(carried), knowing(trace, "class", option(0), round=0, class_index=0)):
        assert laid(told) == ("outvoted", "subagent", "b", "c")
    assert laid(knowing(trace, "direct", option(1)))[0] == "unseen"
    assert laid(knowing(trace, "direct", Answer(status="unreadable")))[0] == "unknown"


def test_an_own_graph_can_overrule_its_pool():
    trace = graded(pooled(chosen(RIGHT)).model_copy(update={"answer": option(1)}), QUESTION)
    assert "but the graph answered “fern”" in cause_of(trace).sentence
    assert cause_of(trace.model_copy(update={"caption": CAPTION})).unasked == ()


@pytest.mark.parametrize(
    ("statement", "found"),
    [("South Dakota.", "South Dakota"), ("Ohio or Iowa", None), ("是北京", "北京"), ("Utah", None)],
)
def test_a_statement_names_at_most_one_answer(statement, found):
    assert named(statement, ["Dakota", "South Dakota", "Ohio", "Iowa", "北京"]) == found


def test_every_wrong_answer_of_made_up_runs_has_a_cause():
    for trace in [*static_traces(60), *trajectories(20)]:
        cause = cause_of(trace)
        assert (cause is not None) == (trace.correct is False)
        assert cause is None or cause.kind in CAUSES
