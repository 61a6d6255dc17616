"""Turn recorded answers of real models into static runs, through `cusp score`.

    python -m benchmarks.recorded DATA_DIR OUT_DIR

DATA_DIR holds scienceqa_img_4vlms.jsonl, scienceqa_test.jsonl and mathvista_testmini.jsonl. Their
runs are OUT_DIR/scienceqa, scienceqa-test and mathvista, and `cusp eval` gives their reports.
"""

import argparse
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path

from cusp_agents.cli import main as cusp
from cusp_agents.store import RunWriter, open_run

TEXT_ONLY = ("chatgpt", "claude", "gpt4")
EXTRACTED = (
    "Free-form answers are as MathVista's own scorer extracted them; "
    "options were read from the replies"
)


def mathvista_rows(path: Path) -> Iterator[dict[str, object]]:
    """The eight vision-language models' answers. Where nothing was extracted, a sample is empty."""
    for row in map(json.loads, path.read_bytes().splitlines()):
        replies = row["responses" if row.get("choices") else "extracted"]
        models = [model for model in row["responses"] if model not in TEXT_ONLY]
        kept = ("id", "question", "choices", "answer", "question_type", "answer_type")
        yield {name: row.get(name) for name in kept} | {
            "samples": {model: replies.get(model) or "" for model in models}
        }


def score(samples: Path, run: Path, flags: Sequence[str]) -> None:
    """`cusp score`, without its line for each question."""
    with redirect_stdout(io.StringIO()):
        status = cusp(["score", str(samples), "--out", str(run), *flags])
    if status:
        raise SystemExit(status)


def make_runs(data: Path, out: Path) -> None:
    """Make the runs in `out`."""
    numbered = ["--numbered-from", "0", "--set", "answer_format=index0"]
    score(data / "scienceqa_img_4vlms.jsonl", out / "scienceqa", numbered)

    score(data / "scienceqa_test.jsonl", out / "scienceqa-test", ["--set", "answer_format=index0"])
    samples, run = out / "mathvista-samples.jsonl", out / "mathvista"
    rows = mathvista_rows(data / "mathvista_testmini.jsonl")
    samples.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    score(samples, run, ["--set", "answer_format=text"])
    manifest = open_run(run).manifest
    with RunWriter(run) as writer:
        notes = list(dict.fromkeys([*manifest.notes, EXTRACTED]))
        writer.write_manifest(manifest.model_copy(update={"name": "mathvista", "notes": notes}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("out", type=Path, metavar="OUT_DIR")
    arguments = parser.parse_args()
    make_runs(arguments.data, arguments.out)


if __name__ == "__main__":
    main()
