"""The method written plainly, as a baseline: transformers as it comes, one call at a time.

It has the scenario's models, prompts and reply lengths, and stops each reply at its first sentence.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
import transformers

from cusp_agents import Scenario, read_choice
from cusp_agents.backends.images import Image, apply_view
from cusp_agents.consensus.clustering import stated_numbers
from cusp_agents.judges.nli import DEFAULT_MODEL, DEFAULT_THRESHOLD, as_sentence
from cusp_agents.records import Question
from cusp_agents.replies.sentences import first_sentence
from cusp_agents.scenario.prompts import Prompt, Prompts


@cache
def load(name: str) -> tuple[Any, Any]:
    """A model in float32, and its processor or tokenizer."""
    if name == DEFAULT_MODEL:
        kind, text = transformers.AutoModelForSequenceClassification, transformers.AutoTokenizer
    else:
        kind, text = transformers.AutoModelForImageTextToText, transformers.AutoProcessor
    return text.from_pretrained(name), kind.from_pretrained(name, dtype=torch.float32)


def _likeliest(samples: list[str], options: list[str]) -> str:
    chosen = [read_choice(sample, options) for sample in samples]
    return options[max(range(len(options)), key=chosen.count)]


class Literal:
    """Runs trajectories, and counts seconds, calls and tokens by stage in `spent`."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.spent: dict[str, Counter[str]] = defaultdict(Counter)
        self._prompts = Prompts(profile="small")

    @contextmanager
    def _call(self, stage: str) -> Iterator[Counter[str]]:
        started = time.perf_counter()
        with torch.inference_mode():
            yield self.spent[stage]
        self.spent[stage].update(calls=1, ms=round(1000 * (time.perf_counter() - started)))

    def generate(
        self, stage: str, name: str, prompt: Prompt, image: Image | None, heat: float, most: int
    ) -> str:
        """One reply from one `generate` call."""
        processor, model = load(name)
        said = {"system": prompt.system, "user": prompt.text}
        parts = {role: [{"type": "text", "text": text}] for role, text in said.items() if text}
        parts["user"][:0] = [{"type": "image"}] if image else []
        turns = [{"role": role, "content": content} for role, content in parts.items()]
        with self._call(stage) as spent:
            text = processor.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
            text += " " * bool(prompt.reply_start) + prompt.reply_start
            pictures = {"images": [image.open()], "do_image_splitting": False} if image else {}
            inputs = processor(text=text, return_tensors="pt", **pictures)
            start = inputs["input_ids"].shape[1]

            def ended(tokens: Any, _: object) -> Any:
                return torch.tensor(
                    [processor.decode(tokens[0, -1:]).strip(" ") in (".", "?", "\n")]
                )

            sampler = {"do_sample": True, "temperature": heat, "top_k": 0, "top_p": 1.0}
            made = model.generate(
                **inputs, **sampler, max_new_tokens=most, stopping_criteria=[ended]
            )
            spent.update(tokens_in=start, tokens_out=made.shape[1] - start)
        reply = processor.decode(made[0, start:], skip_special_tokens=True)
        return first_sentence(prompt.reply_start + reply)

    def _entails(self, premise: str, hypothesis: str) -> bool:
        tokenizer, model = load(DEFAULT_MODEL)
        with self._call("judge"):
            shares = (
                model(**tokenizer(premise, hypothesis, return_tensors="pt")).logits[0].softmax(0)
            )
        return bool(shares[model.config.label2id["entailment"]] >= DEFAULT_THRESHOLD)

    def _equivalent(self, a: str, b: str) -> bool:
        ours, theirs = stated_numbers(a), stated_numbers(b)
        if a == b or (ours and theirs and ours != theirs):
            return a == b
        a, b = as_sentence(a), as_sentence(b)
        forward, backward = self._entails(a, b), self._entails(b, a)
        return forward and backward

    def winner(self, samples: list[str]) -> str:
        """The representative of the largest class."""
        classes: list[list[str]] = []
        for sample in samples:
            fitting = (c for c in classes if any(self._equivalent(sample, member) for member in c))
            if (found := next(fitting, None)) is None:
                classes.append(found := [])
            found.append(sample)
        return max(classes, key=len)[0]

    def trajectory(self, question: Question, image: Image) -> None:
        """A caption, the rounds and their probes. The last probe is the final answer."""
        scenario, render = self.scenario, self._prompts.render
        captioner, boss = scenario.captioner, scenario.orchestrator
        assert captioner is not None
        assert boss is not None
        caption = self.generate(
            "captioner", captioner.model, render("caption"), image, 0.1, captioner.max_tokens
        )
        rounds: list[object] = []
        known = {"question": question.text, "hint": question.hint, "choices": question.choices}
        briefing = {**known, "caption": caption, "rounds": rounds}
        for index in range(scenario.rounds):
            options = question.choices if scenario.is_choice_round(index, question.choices) else []
            prompt = render("instruction", **briefing, multiple_choice=bool(options))
            instruction = self.generate(
                "orchestrator", boss.model, prompt, None, 0.1, boss.max_tokens
            ).partition(": ")[2]
            if options:
                prompt = render("static", question=instruction, hint="", choices=options)
            else:
                prompt = render("evidence", instruction=instruction, form="text")
            samples = []
            for spec in scenario.subagents.values():
                seen = apply_view(image, spec.view)
                heats = [scenario.main_temperature, *[scenario.temperature] * scenario.samples]
                replies = [
                    self.generate("subagent", spec.model, prompt, seen, heat, spec.max_tokens)
                    for heat in heats
                ]
                samples += [reply.rstrip(".") for reply in replies[1:]]
            winner = _likeliest(samples, options) if options else self.winner(samples)
            rounds.append({"instruction": instruction, "evidence": [winner]})
            self.generate("answer", boss.model, render("answer", **briefing), None, 0.1, 1)
