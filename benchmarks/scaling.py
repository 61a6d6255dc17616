"""How the framework's own time and memory grow, with scripted models.

python -m benchmarks.scaling [runs] [subsets] [score]
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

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


def view(run: Path) -> None:
    """The viewer's first screen, and questions opened while it still computes the run's figures."""
    from playwright.sync_api import sync_playwright

    command = [sys.executable, "-m", "cusp_agents", "view", str(run), "--port", "0", "--no-open"]
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking"]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        ).new_page()
        server = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        try:
            urls: list[str] = []
            start = timed(lambda: urls.extend(next(server.stdout or iter(())).split()))
            page.goto(urls[0], wait_until="commit")
            page.wait_for_selector(".questions tbody tr")
            first = page.evaluate("performance.now()") / 1000
            questions = [page.evaluate(_OPEN, str(id)) for id in range(0, 10_000, 500)]
        finally:
            server.terminate()
    print(f"viewer: starts in {start:.1f} s, first screen in {first:.2f} s")
    print(f"viewer: a question in {spread(questions, '.0f')} ms")


_OPEN = """async (id) => {
  const started = performance.now();
  location.hash = `id=${id}`;
  do await new Promise(requestAnimationFrame);
  while (document.querySelector(".stepper b")?.textContent !== id);
  return performance.now() - started;
}"""

if __name__ == "__main__":
    for part in (subsets, score, runs):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as temporary:
                part(Path(temporary))
