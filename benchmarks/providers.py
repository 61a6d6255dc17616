"""A server on loopback that charges as OpenAI and Anthropic say they do, with their batch APIs.

The rules are those of GPT-5.6 and later, and of Claude Sonnet. A prompt is cached at its marks,
from 1,024 tokens, once the request that wrote it has been answered. Writing costs 1.25 times the
input price, and flex and batches cost half. OpenAI marks the end of the prompt unless told not to.
Anthropic's compatible endpoint caches nothing.
"""

import base64
import hashlib
import io
import json
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from email.message import Message
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

Json = dict[str, Any]
Writer = Callable[[Json, str | None], Json]

GPT, CLAUDE = "gpt-6.1-sol", "claude-sonnet-5"
# Dollars for a million tokens: input, read from the cache, written to it, and output.
RATES = {GPT: (2, 0.1, 2.5, 10), CLAUDE: (2, 0.2, 2.5, 10)}
LEAST_CACHED = 1024
MOST_BASE64 = 5 * 2**20  # of one picture, at Anthropic


class Refusal(Exception):
    """A request that the provider answers with a 400."""


class Part(NamedTuple):
    digest: str
    tokens: int
    is_marked: bool


class Tokens(NamedTuple):
    fresh: int
    cached: int
    written: int
    output: int


def photograph(seed: int = 0, size: tuple[int, int] = (1200, 900)) -> Image.Image:
    """Make smooth shapes under a sensor's noise, which PNG compresses as badly as a photograph."""
    chance = np.random.default_rng(seed)
    shapes = Image.fromarray(chance.integers(30, 220, (6, 8, 3), dtype=np.uint8)).resize(size)
    noise = chance.normal(0, 3, (size[1], size[0], 1))
    return Image.fromarray((np.asarray(shapes) + noise).clip(0, 255).astype(np.uint8))


def _part(block: Json, model: str) -> Part:
    is_marked = "cache_control" in block or "prompt_cache_breakpoint" in block
    if block["type"] == "text":
        return Part(block["text"], math.ceil(len(block["text"]) / 4), is_marked)
    data = block["source"]["data"] if "source" in block else block["image_url"]["url"].split(",")[1]
    if model == CLAUDE and len(data) > MOST_BASE64:
        raise Refusal("image exceeds 5 MB maximum")
    width, height = Image.open(io.BytesIO(base64.b64decode(data))).size
    patches = math.ceil(width / 32) * math.ceil(height / 32)
    tokens = math.ceil(width * height / 750) if model == CLAUDE else patches
    return Part(hashlib.sha256(data.encode()).hexdigest(), tokens, is_marked)


def blocks_of(body: Json) -> list[Json]:
    """Give the blocks of a request's last message."""
    content = body["messages"][-1]["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    server: "Providers"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def respond(self) -> None:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.uploaded += len(data)
        route = self.path.removeprefix("/v1/").split("/")
        status, body = self.server.route(self.command, route, data, self.headers)
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_DELETE = respond


class Providers(ThreadingHTTPServer):
    """Both providers at one address. `answer(model, prompt)` gives each reply.

    Attributes:
        charged: Dollars by model.
        requests: How many were answered, by tier.
        check: Sees each request's body, and may raise `Refusal`.
        ending: Whether a batch ends when it is next asked about.
        expiring: How many of the next batched requests expire unanswered.
    """

    request_queue_size = 256

    def __init__(
        self, answer: Callable[[str, str], str] = lambda model, prompt: "Answer: A"
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.answer, self.latency, self.uploaded = answer, 0.0, 0
        self.check: Callable[[Json], None] = lambda body: None
        self.charged: dict[str, float] = dict.fromkeys(RATES, 0.0)
        self.requests: Counter[str] = Counter()
        self.bodies: deque[Json] = deque(maxlen=20)  # the latest
        self.files: Json = {}
        self.batches: Json = {}
        self.has_messages, self.ending, self.expiring = True, True, 0
        self._cache: set[tuple[str, ...]] = set()
        self._lock = threading.RLock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self) -> None:
        """Stop serving."""
        self.shutdown()
        self.server_close()

    def model(self, name: str, **settings: object) -> Json:
        """Write the table of `GPT` or `CLAUDE` on this server."""
        backend = "anthropic" if name == CLAUDE else "openai"
        return {"backend": backend, "model": name, "url": self.url, **settings}

    def route(
        self, method: str, route: list[str], data: bytes, headers: Message
    ) -> tuple[int, Any]:
        """Give the status and the body for a request."""
        match method, route:
            case "POST", ["chat", "completions"]:
                return self._reply(self._completion, json.loads(data))
            case "POST", ["messages"] if self.has_messages:
                return self._reply(self._message, json.loads(data))
            case "GET", ["models"] | ["batches"]:
                return 200, {"data": [{"id": name} for name in RATES], "has_more": False}
            case "POST", ["files"]:
                head = f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode()
                *_, file = BytesParser().parsebytes(head + data).walk()
                return 200, {"id": self._keep(self.files, file.get_payload(decode=True))}
            case "GET", ["files", name, "content"]:
                return 200, self.files[name]
            case "POST", ["batches"]:
                lines = self.files[json.loads(data)["input_file_id"]].splitlines()
                results = self._keep(self.files, self._run_batch(map(json.loads, lines)))
                files = {"input_file_id": json.loads(data)["input_file_id"]}
                return 200, {"id": self._keep(self.batches, files | {"output_file_id": results})}
            case "DELETE", ["files", name]:
                self.files[name] = None
                return 200, {}
            case "GET", ["batches", name]:
                status = "completed" if self.ending else "in_progress"
                return 200, {"status": status, **self.batches[name]}
            case "POST", ["messages", "batches"]:
                replies = self._run_batch(json.loads(data)["requests"])
                return 200, {"id": self._keep(self.batches, replies)}
            case "GET", ["messages", "batches", name]:
                status = "ended" if self.ending else "in_progress"
                results = f"{self.url}/messages/batches/{name}/results"
                return 200, {"id": name, "processing_status": status, "results_url": results}
            case "GET", ["messages", "batches", name, "results"]:
                return 200, self.batches[name]
        return 404, {"error": {"message": "no such route"}}

    def _keep(self, store: Json, value: object) -> str:
        with self._lock:
            store[name := f"n{len(store)}"] = value
        return name

    def _run_batch(self, requests: Iterable[Json]) -> bytes:
        lines = []
        line: Json
        for request in requests:
            is_message = "params" in request
            if self.expiring:
                self.expiring -= 1
                line = {"result": {"type": "expired"}} if is_message else {"response": None}
            elif is_message:
                status, body = self._reply(self._message, request["params"], "batch")
                good = {"type": "succeeded", "message": body}
                line = {"result": good if status == 200 else {"type": "errored", "error": body}}
            else:
                status, body = self._reply(self._completion, request["body"], "batch")
                line = {"response": {"status_code": status, "body": body}}
            lines.append(json.dumps({"custom_id": request["custom_id"], **line}))
        return "\n".join(reversed(lines)).encode()

    def _reply(self, write: Writer, body: Json, tier: str | None = None) -> tuple[int, Json]:
        self.bodies.append(body)
        try:
            self.check(body)
            return 200, write(body, tier or body.get("service_tier"))
        except Refusal as refusal:
            error = {"type": "invalid_request_error", "message": str(refusal)}
            return 400, {"type": "error", "error": error}

    def _serve(
        self, body: Json, tier: str | None, *, caches: bool, marks_end: bool = False
    ) -> tuple[str, Tokens]:
        """Answer a request, and charge for it."""
        model, blocks = body["model"], blocks_of(body)
        parts = [_part(block, model) for block in blocks]
        ends = list(accumulate(part.tokens for part in parts))
        marks = {
            (model, *(part.digest for part in parts[: place + 1])): end
            for place, end in enumerate(ends)
            if caches and end >= LEAST_CACHED
            if parts[place].is_marked or (marks_end and end == ends[-1])
        }
        with self._lock:
            text = self.answer(model, blocks[-1]["text"])
            cached = max((end for prefix, end in marks.items() if prefix in self._cache), default=0)
        written = max(marks.values(), default=0) - cached
        tokens = Tokens(ends[-1] - cached - written, cached, written, 1 + len(text) // 4)
        time.sleep(0 if tier == "batch" else self.latency)
        dollars = sum(count * rate for count, rate in zip(tokens, RATES[model], strict=True)) / 1e6
        with self._lock:
            self._cache.update(marks)
            self.charged[model] += dollars / (2 if tier in ("flex", "batch") else 1)
            self.requests[tier or "standard"] += 1
        return text, tokens

    def _completion(self, body: Json, tier: str | None) -> Json:
        is_implicit = body.get("prompt_cache_options", {}).get("mode") != "explicit"
        text, tokens = self._serve(body, tier, caches=body["model"] == GPT, marks_end=is_implicit)
        details = {"cached_tokens": tokens.cached, "cache_write_tokens": tokens.written}
        usage = {"prompt_tokens": sum(tokens[:3]), "completion_tokens": tokens.output}
        return {
            "model": body["model"],
            "service_tier": "flex" if tier == "flex" else "default",
            "choices": [{"finish_reason": "stop", "message": {"content": text}}],
            "usage": usage | {"prompt_tokens_details": details},
        }

    def _message(self, body: Json, tier: str | None) -> Json:
        if unknown := body.keys() & {"seed", "response_format", "reasoning_effort", "logprobs"}:
            raise Refusal(f"{min(unknown)}: Extra inputs are not permitted")
        text, tokens = self._serve(body, tier, caches=True)
        return {
            "type": "message",
            "model": body["model"],
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {
                "input_tokens": tokens.fresh,
                "cache_read_input_tokens": tokens.cached,
                "cache_creation_input_tokens": tokens.written,
                "output_tokens": tokens.output,
                "service_tier": tier or "standard",
            },
        }
