import numpy as np
import pytest

from cusp_agents.records import Question, Trace
from cusp_agents.signals import SIGNALS
from cusp_agents.store import Label, add_labels
from cusp_agents.store.independence import could_be_same
from cusp_agents.store.table import RunTable
from tests.evaluation.runs import changed, exact_trace, static_traces, trajectories, write_run


def test_a_run_is_laid_out_by_question_member_and_class(tmp_path):
    traces = static_traces(12)
    table = RunTable.read(write_run(tmp_path / "run", traces[::-1], kind="static"))
    assert table.ids == [trace.question.id for trace in traces]
    assert table.right.tolist() == [trace.correct for trace in traces]
    assert table.direct.mass.shape == (12, 4, 4)
    for place, trace in enumerate(traces):
        mass = [opinion.mass for opinion in trace.rounds[0].opinions]
        assert table.direct.mass[place, :, : len(mass[0])].tolist() == mass
        assert table.direct.right[place].argmax() == trace.question.answer
    assert table.costs("replies").tolist() == [20] * 12


def test_labels_and_groups_are_applied_and_a_part_keeps_its_groups(tmp_path):
    traces = [changed(t, group=f"g{n // 2}") for n, t in enumerate(trajectories(6, labelled=False))]
    folder = write_run(tmp_path / "run", traces)
    add_labels(folder, [Label(id=f"q00{n}", answer=0) for n in (2, 3, 5)])
    table = RunTable.read(folder, extras={"rounds": lambda trace: len(trace.rounds)})
    part = table[table.labelled]
    assert (table.groups.tolist(), part.groups.tolist()) == ([0, 0, 1, 1, 2, 2], [0, 0, 1])
    assert (part.ids, part.extra("rounds")) == (["q002", "q003", "q005"], [3, 3, 3])
    assert part.round_scores("uncertainty", 1)[0] == traces[2].rounds[1].scores.uncertainty


@pytest.mark.parametrize("over", ["mean", "max"])
def test_the_table_holds_the_values_that_a_live_gate_computes(tmp_path, over):
    traces = trajectories(5)
    table = RunTable.read(write_run(tmp_path / "run", traces))
    for name, signal in SIGNALS.items():
        expected = np.array([signal.value(trace, over) for trace in traces], float)
        np.testing.assert_array_equal(table.scores(name, over), expected)


def test_a_damaged_trace_has_no_row_and_is_named(tmp_path):
    folder = write_run(tmp_path / "run", static_traces(3), kind="static")
    stored = folder / "traces.jsonl"
    stored.write_bytes(stored.read_bytes().replace(b'"rounds":[', b'"rounds":!', 1))
    table = RunTable.read(folder)
    assert (table.ids, "q000" in table.damage[0]) == (["q001", "q002"], True)


def test_a_member_is_judged_only_where_it_was_asked(tmp_path):
    traces = [exact_trace("a", {"x": 0.9, "y": 0.2}), exact_trace("b", {"x": None})]
    traces.append(Trace(question=Question(id="c", answer=0), error="no image"))
    direct = RunTable.read(write_run(tmp_path / "run", traces, kind="static")).direct
    np.testing.assert_array_equal(direct.member(0).right, [1, 0, 0])
    np.testing.assert_array_equal(direct.member(1).right, [0, np.nan, 0])
    assert direct.member(1).scores[0] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"id": "other", "text": "what  is IT?", "choices": ["b", "a"]}, True),
        ({"text": "", "choices": [], "images": []}, True),
        ({"text": "Who is it?"}, False),
        ({"hint": "Look up."}, False),
        ({"choices": ["a", "c"]}, False),
        ({"images": ["other"]}, False),
    ],
)
def test_questions_could_be_the_same_unless_what_both_hold_differs(change, same):
    question = Question(id="q", text="What is it?", choices=["a", "b"], images=["picture"])
    assert could_be_same(question, question.model_copy(update=change)) == same
