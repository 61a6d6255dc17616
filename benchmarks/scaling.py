"""How the framework's own time and memory grow, with scripted models.

python -m benchmarks.scaling [runs] [subsets] [score] [labelling]
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks import scripted
from benchmarks.measuring import in_child, spread, timed


def _cusp(*arguments: object) -> tuple[float, float]:
    return in_child("-m", "cusp_agents", *arguments)


def _report(name: str, figures: tuple[float, float]) -> None:
    print(f"{name:34} {figures[0]:7.1f} s {figures[1]:6.0f} MB", flush=True)


def _samples(count: int, models: int) -> Iterator[str]:
    random = np.random.default_rng(0)
    for id in range(count):
        lean = random.dirichlet([2, 1, 1, 0.5])
        drawn = {
            f"m{m}": random.choice(4, 10, p=random.dirichlet(3 * lean + 0.1)) for m in range(models)
        }
        samples = {model: ["ABCD"[index] for index in each] for model, each in drawn.items()}
        row = {"id": id, "choices": scripted.OPTIONS, "answer": "A", "samples": samples}
        yield json.dumps(row) + "\n"


def _samples_file(folder: Path, count: int, models: int) -> Path:
    with (folder / "samples.jsonl").open("w") as file:
        file.writelines(_samples(count, models))
    return folder / "samples.jsonl"


def subsets(folder: Path) -> None:
    """All 247 subsets of 8 models on 400 questions, with 1,000 resamples."""
    _cusp("score", _samples_file(folder, 400, 8), "--out", folder / "eight")
    _report("eval, 8 models × 400", _cusp("eval", folder / "eight", "--no-plots"))
    _report("eval, 8 models × 400, with plots", _cusp("eval", folder / "eight"))


def score(folder: Path) -> None:
    """`cusp score` on a file, and on one ten times as long."""
    for count in (10_000, 100_000):
        _report(f"score, {count:,}", _cusp("score", _samples_file(folder, count, 3), "--json"))


def runs(folder: Path) -> None:
    """Running, resuming and evaluating 1,000 and 10,000 trajectories, then viewing the latter."""
    for count in (1_000, 10_000):
        data, out = scripted.write_questions(folder, count), folder / str(count)
        for name in ("run", "resume"):
            _report(f"{name}, {count:,}", in_child("-m", "benchmarks.scripted", data, out))
        _report(f"eval, {count:,}", _cusp("eval", out, "--no-plots"))
        size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
        print(f"{'on disk':34} {size / count / 1000:7.0f} kB a trajectory")
    view(out)


@contextmanager
def _viewing(run: Path) -> Iterator[tuple[Page, float]]:
    """Open a run in Chromium. Give the page, and the seconds that the server took to start."""
    command = [sys.executable, "-m", "cusp_agents", "view", str(run), "--port", "0", "--no-open"]
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking"]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        ).new_page()
        page.set_default_timeout(600_000)
        server = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        try:
            urls: list[str] = []
            start = timed(lambda: urls.extend(next(server.stdout or iter(())).split()))
            page.goto(urls[0], wait_until="commit")
            yield page, start
        finally:
            server.terminate()


def view(run: Path) -> None:
    """The viewer's first screen, and questions opened while it still computes the run's figures."""
    with _viewing(run) as (page, start):
        page.wait_for_selector(".questions tbody tr")
        first = page.evaluate("performance.now()") / 1000
        questions = [page.evaluate(_OPEN, str(id)) for id in range(0, 10_000, 500)]
    print(f"viewer: starts in {start:.1f} s, first screen in {first:.2f} s")
    print(f"viewer: a question in {spread(questions, '.0f')} ms")


def labelling(folder: Path) -> None:
    """The wait from a key to the next question, and until its label is on disk."""
    for count in (200, 10_000):
        rows = (json.loads(line) | {"answer": None} for line in _samples(count, 3))
        (file := folder / "blank.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))
        _cusp("score", file, "--out", folder / str(count))
        with _viewing(folder / str(count)) as (page, _):
            page.get_by_role("link", name="Label them here").click()
            page.get_by_role("button", name="Start").click()
            start = timed(lambda: page.wait_for_selector(".task"))
            shown, saved = zip(*(page.evaluate(_LABEL) for _ in range(30)), strict=True)
        print(f"labelling, {count:,}: the first question in {start:.1f} s")
        print(f"  the next in {spread(shown, '.0f')} ms, on disk in {spread(saved, '.0f')} ms")


_LABEL = """async () => {
  const task = () => document.querySelector(".task")?.dataset.id;
  const [started, before] = [performance.now(), task()];
  const until = async (holds) => {
    do await new Promise(requestAnimationFrame);
    while (!holds());
    return performance.now() - started;
  };
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }));
  const shown = await until(() => task() && task() !== before);
  return [shown, await until(() => document.querySelector(".saving[data-state=saved]"))];
}"""
_OPEN = """async (id) => {
  const started = performance.now();
  location.hash = `id=${id}`;
  do await new Promise(requestAnimationFrame);
  while (document.querySelector(".stepper b")?.textContent !== id);
  return performance.now() - started;
}"""

if __name__ == "__main__":
    for part in (subsets, score, runs, labelling):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as temporary:
                part(Path(temporary))
