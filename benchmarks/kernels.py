"""What torch's private operators, `madvise` and half precision buy on a SmolVLM request on a CPU.

    python -m benchmarks.kernels SCIENCEQA_DIR

The variants take turns in one process with one thread, and are timed by CPU time.
"""

import asyncio
import sys
import time
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.measuring import in_child, spread
from cusp_agents.backends.base import Request, Sampling
from cusp_agents.backends.embedded import engines, hub, linear
from cusp_agents.backends.embedded.jobs import Engine, Job
from cusp_agents.backends.embedded.options import ChatOptions
from cusp_agents.backends.images import prepare_image
from cusp_agents.datasets import load_dataset
from cusp_agents.replies.families import Family
from cusp_agents.scenario import DataSpec

linear.PACK_AFTER = sys.maxsize  # the decoder is the same in every variant, from first to last
MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTIONS = 5
DRAWS = tuple(Sampling(number, 0.9, number) for number in range(11))
LOAD = f"""
from cusp_agents.backends.embedded import engines, hub, loading, options
%s
engines.load_engine(hub._locate("{MODEL}", None), options.ChatOptions(), engines.Family())
"""


class PrivateLinear(torch.nn.Module):  # type: ignore[misc]
    """The baseline: float32 weights laid out once for oneDNN."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor, *_: object) -> None:
        super().__init__()
        self._weights = torch.ops.mkldnn._reorder_linear_weight(weight, 128), bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, *self._weights, "none", [], "")


def plain_linear(weight: torch.Tensor, bias: torch.Tensor, *_: object) -> torch.nn.Module:
    layer = torch.nn.Linear(*reversed(weight.shape)).requires_grad_(False)
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


LAYERS: dict[str, Any] = {"private": PrivateLinear, "auto": linear._pack, "plain": plain_linear}


def compare_layers() -> None:
    """The linear layers of one block of the image encoder, with random weights."""
    weights = [torch.randn(shape) for shape in [(768, 768)] * 4 + [(3072, 768), (768, 3072)]]
    inputs = [torch.randn(1, 1024, weight.shape[1]) for weight in weights]
    blocks = {
        name: [make(weight, torch.randn(len(weight)), torch.float16) for weight in weights]
        for name, make in LAYERS.items()
    }

    def seconds(name: str) -> float:
        started = time.process_time()
        for layer, given in zip(blocks[name], inputs, strict=True):
            layer(given)
        return time.process_time() - started

    report("one block", [{name: seconds(name) for name in blocks} for _ in range(10)][1:])


def report(stage: str, rows: list[dict[str, float]]) -> None:
    print(f"{stage}: {spread([row['private'] for row in rows], '.3f')} s")
    for name in sorted(rows[0].keys() - {"private"}):
        print(f"  {name}: {spread([row[name] / row['private'] for row in rows])} times that")


def load(name: str) -> Engine:
    """The variant `name`, with weights of its own."""
    files = replace(asyncio.run(hub.fetch(MODEL)), name=name)
    options = ChatOptions(device="cpu", precision="half" if name == "half" else "auto", cache_mb=0)
    with patch.object(linear, "_pack", LAYERS.get(name)):
        return engines.load_engine(files, options, Family())


def serve(engine: Engine, request: Request) -> tuple[float, dict[str, float]]:
    """The CPU seconds that `request` takes, and its letter probabilities."""
    job, started = Job(request), time.process_time()
    waiting = iter([job])
    engine.serve(lambda: next(waiting, None))
    return time.process_time() - started, job.result.result()[0].probabilities or {}


def measure(engine: Engine, request: Request) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds of each stage, and the letter probabilities. A picture is encoded only once."""
    first, probabilities = serve(engine, request)
    prefill, _ = serve(engine, request)
    samples, _ = serve(engine, replace(request, labels=(), draws=DRAWS, max_tokens=8))
    picture = first - prefill
    return {"picture": picture, "prefill": prefill, "request": picture + samples}, probabilities


def main() -> None:
    # First, because the kernel ignores the advice for pages that another process has mapped.
    for name, line in (("with", ""), ("without", "loading._page_out = id")):
        print(f"peak memory {name} madvise: {in_child('-c', LOAD % line)[1]:,.0f} MB")
    torch.set_num_threads(1)
    compare_layers()
    variants = {name: load(name) for name in (*LAYERS, "half")}
    rows = []
    for number, item in enumerate(load_dataset(DataSpec(path=sys.argv[1]), QUESTIONS)):
        options = dict(zip("ABCDE", item.question.choices, strict=False))
        prompt = "\n".join([item.question.text, *map(". ".join, options.items())])
        images = (prepare_image(item.images[0]),)
        request = Request(prompt, images=images, reply_start="Answer:", labels=tuple(options))
        order = sorted(variants, reverse=number % 2 == 1)
        rows.append({name: measure(variants[name], request) for name in order})
    for stage in ("picture", "prefill", "request"):
        report(stage, [{name: row[name][0][stage] for name in variants} for row in rows])
    moved = (abs(p - row["half"][1][x]) for row in rows for x, p in row["private"][1].items())
    print(f"half moves a letter's probability by at most {max(moved):.3f}", flush=True)


if __name__ == "__main__":
    main()
