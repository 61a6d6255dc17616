"""What each precision, and `madvise`, buys and costs on a SmolVLM request on a CPU.

    python -m benchmarks.kernels SCIENCEQA_DIR [--limit N]

The variants take turns in one process with one thread, and are timed by CPU time. "plain" is
"auto" without its own linear layers, and "half" is "native" without torch's private operators.
Those two bfloat16 variants need a CPU with such instructions.
"""

import argparse
import asyncio
import time
from dataclasses import replace
from unittest.mock import patch

import torch

from benchmarks.measuring import in_child, share, spread
from cusp_agents.backends.base import Request, Sampling
from cusp_agents.backends.embedded import engines, hub, linear
from cusp_agents.backends.embedded.options import ChatOptions
from cusp_agents.backends.embedded.worker import Engine, Job
from cusp_agents.backends.images import prepare_image
from cusp_agents.datasets import Item, load_dataset
from cusp_agents.replies import LETTERS
from cusp_agents.replies.families import Family
from cusp_agents.scenario import DataSpec
from cusp_agents.scenario.prompts import Prompts

MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
TIMED = 8  # the first questions, of which the first three warm up
GRADED = ("auto", "int8", "native")  # these go on to the other questions
DRAWS = tuple(Sampling(number, 0.9, number) for number in range(11))
LOAD = f"""
import asyncio
from cusp_agents.backends.embedded import engines, hub, loading, options
%s
engines.load_engine(asyncio.run(hub.fetch("{MODEL}")), options.ChatOptions(), engines.Family())
"""


def load(name: str) -> Engine:
    """The variant `name`, with weights of its own."""
    files = replace(asyncio.run(hub.fetch(MODEL)), name=name)
    settings = {"device": "cpu", "precision": name.replace("plain", "auto"), "cache_mb": 0}
    layers = (lambda *_, **__: None) if name == "plain" else linear.compact
    with patch.object(linear, "compact", layers):
        return engines.load_engine(files, ChatOptions.model_validate(settings), Family())


def serve(engine: Engine, request: Request) -> tuple[float, list[float]]:
    """The CPU seconds that `request` takes, and its letter probabilities."""
    job, started = Job(request), time.process_time()
    waiting = iter([job])
    engine.serve(lambda: next(waiting, None))
    return time.process_time() - started, [*(job.result.result()[0].probabilities or {}).values()]


def asking(item: Item) -> Request:
    question = item.question
    prompt = Prompts(profile="small").render(
        "static", question=question.text, hint=question.hint, choices=question.choices
    )
    images, labels = (prepare_image(item.images[0]),), tuple(LETTERS[: len(question.choices)])
    return Request(prompt.text, images=images, reply_start=prompt.reply_start, labels=labels)


def main(path: str, limit: int) -> None:
    # First, because the kernel ignores the advice for pages that another process has mapped.
    for name, line in (("with", ""), ("without", "loading._page_out = id")):
        print(f"peak memory {name} madvise: {in_child('-c', LOAD % line)[1]:,.0f} MB", flush=True)
    torch.set_num_threads(1)
    names = ["auto", "int8", *["native", "half"] * linear.has_bfloat_instructions(), "plain"]
    variants = {name: load(name) for name in names}
    items = [*load_dataset(DataSpec(path=path), limit)]
    seconds: dict[str, list[float]] = {name: [] for name in variants}
    shares: dict[str, list[list[float]]] = {name: [] for name in variants}
    for number, request in enumerate(map(asking, items)):
        for name in (name for name in names if number < TIMED or name in GRADED):
            taken, found = serve(variants[name], request)
            shares[name].append(found)
            if number < TIMED:
                sampled = replace(request, labels=(), draws=DRAWS, max_tokens=8)
                seconds[name].append(taken + serve(variants[name], sampled)[0])
    print(f"auto: {spread(seconds['auto'][3:])} s for the probabilities and 11 draws")
    for name, own in shares.items():
        ratios = [a / b for a, b in zip(seconds[name], seconds["auto"], strict=True)][3:]
        tops, usual = ([each.index(max(each)) for each in shares[n]] for n in (name, "auto"))
        right = sum(top == item.question.answer for top, item in zip(tops, items, strict=False))
        changed = sum(a != b for a, b in zip(tops, usual, strict=False))
        print(f"{name}: {spread(ratios)} times that; right on {share(right, len(own))}")
        print(f"  another answer than auto's on {share(changed, len(own))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="SCIENCEQA_DIR")
    parser.add_argument("--limit", type=int, default=60)
    arguments = parser.parse_args()
    main(arguments.data, arguments.limit)
