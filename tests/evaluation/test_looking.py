"""Several runs in one table, breakdowns by a field, and frames."""

import json

import pytest

from cusp_agents import compare, evaluate, open_run
from cusp_agents.errors import InputError
from cusp_agents.evaluation import tabulate
from tests.evaluation.runs import changed, exact_trace, static_traces, trajectories


def test_runs_are_paired_by_content_whatever_their_ids(store, cusp, tmp_path):
    before, after = trajectories(50), trajectories(45, skill=0.3)
    shifted = [changed(t, id=f"q{(n + 1) % 45:03}") for n, t in enumerate(after)]
    runs = store(before, "a"), store(shifted, "b"), store(before[:40], "c")
    status, printed, _ = cusp("eval", *runs, "--json", "--resamples", 50, "--out", tmp_path / "t")
    found = json.loads(printed)
    rows = {row["name"]: row["cells"] for row in found["tables"][0]["rows"]}
    gain = sum(b.correct - a.correct for a, b in zip(before[:40], after, strict=False)) / 40
    assert (status, found["questions"]) == (0, 40)
    assert rows["b.gain"]["accuracy"]["value"] == pytest.approx(gain)
    assert rows["c.gain"]["auroc"] == {"value": 0, "low": 0, "high": 0}
    assert (rows["a"]["cost"], (tmp_path / "t" / "accuracy_cost.png").is_file()) == (36, True)
    assert {flip.change for flip in compare(*runs[:2], resamples=5).flips} == {"fixed"}


@pytest.mark.parametrize(
    ("change", "side", "shared"),
    [
        ({"images": ["other"]}, 512, 2),
        ({"images": ["scaled"]}, 256, 3),
        ({"images": []}, 512, 3),  # the file was missing
        ({"hint": "Look up."}, 512, 2),
        ({"answer": 1}, 512, 2),
    ],
)
def test_one_id_is_not_enough_to_pair(store, change, side, shared):
    traces = [changed(t, text="What is it?", images=[t.question.id]) for t in trajectories(3)]
    a = store(traces, "a", scenario={"data": {"max_image_side": 512}})
    others = [changed(traces[0], **change), *traces[1:]]
    b = store(others, "b", scenario={"data": {"max_image_side": side}})
    assert tabulate([a, b], resamples=5).questions == shared


def test_a_breakdown_is_the_report_of_each_part(store, cusp):
    traces = [
        changed(trace, metadata={"Ward": "=east" if n % 3 else "west", "age": n} if n else {})
        for n, trace in enumerate(static_traces(61, models=2))
    ]
    run = store(traces, kind="static")
    report = evaluate(run, by=["ward", "age"], resamples=20)
    west = evaluate(store(traces[3::3], "west", kind="static"), resamples=20)["summary"]
    for column in ("accuracy", "auroc", "coverage"):
        assert report["by_ward"]["west", column].value == pytest.approx(west["team", column].value)
    assert [row.cells["questions"] for row in report["by_ward"].rows] == [40, 20, 1]
    assert [row.name for row in report["by_age"].rows][:2] == ["1 to 12", "13 to 24"]
    status, _, error = cusp("eval", run, "--by", "wart")
    assert (status, "Ward" in error) == (2, True)


def test_a_run_becomes_a_frame_by_question_round_or_sample(store):
    traces = [changed(t, metadata={"ward": "east", "round": 9}) for t in trajectories(5)]
    run = open_run(store(traces))
    questions, rounds, samples = map(run.to_pandas, ("question", "round", "sample"))
    assert (len(questions), len(rounds), len(samples)) == (5, 15, 180)
    assert questions.correct.tolist() == [trace.correct for trace in traces]
    assert rounds.groupby("id").uncertainty.mean().tolist() == pytest.approx(
        [*questions.uncertainty]
    )
    assert (set(rounds.field_round), set(samples.ward)) == ({9}, {"east"})
    assert samples.correct.isna().all()  # evidence is no answer
    exact = open_run(store([exact_trace("q", {"a": 0.75})], "exact", kind="static"))
    said = exact.to_pandas("sample")[["claim", "weight", "correct"]]
    assert said.to_numpy().tolist() == [["moss", 0.75, True], ["fern", 0.25, False]]
    with pytest.raises(InputError, match="question, round or sample"):
        run.to_pandas("draw")
