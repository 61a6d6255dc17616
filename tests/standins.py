"""Loopback servers that behave as the services people use, quirks included."""

from collections.abc import Callable
from typing import NamedTuple

from tests.loopback import Fault

THINKING = 700  # tokens that a reasoning model spends at any effort that reasons at all


def _refuse(message, status=400):
    return Fault(status, {"error": {"message": message, "code": status}})


def _reason(limit, usage):
    spent = Fault(content=None, finish="length", usage=usage)
    return spent if limit < THINKING else Fault(usage=usage, logprobs=None)


def ollama_0_34(body, server):
    if "typical_p" in body["options"]:
        return Fault(400, {"error": "typical_p is no longer supported"})
    if body.get("think") is not False:
        return Fault(400, {"error": f'"{body["model"]}" does not support thinking'})
    return None


def gpt_5(body, server):
    if "max_tokens" in body:
        return _refuse(
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead."
        )
    for name in {"temperature", "top_p", "logprobs", "n"} & set(body):
        return _refuse(f"Unsupported parameter: '{name}' is not supported with this model.")
    if body.get("reasoning_effort") == "none":
        return _refuse("Unsupported value: 'reasoning_effort' does not support 'none'.")
    usage = {"completion_tokens_details": {"reasoning_tokens": THINKING}}
    return _reason(body["max_completion_tokens"], usage)


def claude(body, server):
    if "temperature" in body:
        return _refuse("`temperature` is deprecated for this model.")
    return Fault(logprobs=None)


def gemini(body, server):
    for name in {"seed", "logprobs"} & set(body):
        message = f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
        return Fault(400, [{"error": {"code": 400, "message": message}}])
    if len(server.bodies) == 12:
        return Fault(429, [{"error": {"code": 429, "details": [{"retryDelay": "0.01s"}]}}])
    return _reason(body["max_tokens"], {"total_tokens": 10 + THINKING})


def vllm(body, server):
    if body.get("top_k") != -1:  # the model's own generation_config.json would apply
        return Fault(content="")
    return None


def openrouter(body, server):
    if body.get("transforms") != [] or "max_completion_tokens" in body:
        return _refuse("the prompt would be cut, or the limit ignored")
    if {"seed", "temperature"} & set(body):  # the listing owns up to the second alone
        return _refuse("No endpoints found that can handle the requested parameters.", 404)
    if len(server.bodies) == 12:
        return Fault(body={"error": {"code": 502, "message": "Provider returned error"}})
    return None


_ROUTED = {
    "id": "maker/model",
    "canonical_slug": "maker/model-1",
    "supported_parameters": ["max_tokens", "seed", "response_format"],
}


class StandIn(NamedTuple):
    backend: str
    model: str
    reply: Callable
    listing: Fault | None = None
    owner: str = "someone"

    def serve(self, server):
        """Make `server` this service, and give the table of its model."""
        server.models, server.listing, server.owner = [self.model], self.listing, self.owner
        server.version, server.always = "0.34.2", lambda body: self.reply(body, server)
        url = server.url if self.backend == "ollama" else f"{server.url}/v1"
        return {"backend": self.backend, "model": self.model, "url": url} | {
            "api_key_env": "LOOPBACK_KEY"
        }


STAND_INS = {
    "Ollama 0.34": StandIn("ollama", "gemma3", ollama_0_34),
    "GPT-5": StandIn("openai", "gpt-5", gpt_5),
    "GPT-5 by another name": StandIn("openai", "our-deployment", gpt_5, Fault(404, {})),
    "GPT-5 that takes no effort of none": StandIn("openai", "gpt-5.9", gpt_5),
    "Claude": StandIn("anthropic", "claude-opus", claude, _refuse("Invalid bearer token", 401)),
    "Gemini": StandIn(
        "gemini", "gemini-2.5-pro", gemini, Fault(body={"data": [{"id": "models/gemini-2.5-pro"}]})
    ),
    "vLLM": StandIn("openai", "Qwen/Qwen3-VL-8B-Instruct", vllm, owner="vllm"),
    "OpenRouter": StandIn("openrouter", "maker/model", openrouter, Fault(body={"data": [_ROUTED]})),
}
