"""A server on loopback that speaks Ollama's API and OpenAI's, and misbehaves on request."""

import json
import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.teams import seeded_reply

LOGPROBS = [{"token": t, "logprob": math.log(p)} for t, p in {"B": 0.6, "A": 0.2, "x": 0.2}.items()]


@dataclass
class Fault:
    """What to do in place of a good reply."""

    status: int = 200
    body: object = None  # sent as it is, if bytes
    headers: dict = field(default_factory=dict)
    stall: float = 0
    cut: bool = False
    content: object = ...
    finish: str | None = "stop"
    choices: int | None = None
    usage: dict = field(default_factory=dict)
    logprobs: object = ...
    thought: object = ...  # reasoning beside the content
    beside: dict = field(default_factory=dict)  # further fields of a completion


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def send(self, body, fault=None):
        fault = fault or Fault()
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(fault.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (headers | fault.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if fault.cut else data)
        self.close_connection = fault.cut

    def do_GET(self):
        server = self.server
        if server.listing and self.path.endswith("/models"):
            return self.send(server.listing.body, server.listing)
        if server.props and self.path.startswith("/props?"):
            return self.send(server.props.body, server.props)
        tags = [{"model": f"{name}:latest", "digest": server.digest} for name in server.models]
        listed = [{"id": name, "owned_by": server.owner} for name in server.models]
        pages = {"version": {"version": server.version}, "tags": {"models": tags}}
        return self.send(pages.get(self.path.rpartition("/")[2], {"data": listed}))

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            known = server.token_ids.get(body["prompt"])
            return self.send({"tokens": known}, Fault(200 if known else 404))
        if body["model"] not in server.models:
            return self.send({"error": "model not found"}, Fault(404))
        if self.path == "/api/show":
            abilities = ["completion"] + ["vision"] * (body["model"] not in server.blind)
            return self.send({"capabilities": abilities, "model_info": {}})
        if body["messages"][-1] == {"role": "assistant", "content": "one, two, three"}:
            server.trials += 1
            return self.send(_ollama(body, Fault(content=", four" if server.continues else "One")))
        server.bodies.append(body)
        server.paths.add(self.path)
        server.keys.add(self.headers.get("Authorization") or self.headers.get("api-key"))
        fault = (server.faults.popleft() if server.faults else server.always(body)) or Fault()
        time.sleep(fault.stall)
        reply = _ollama if self.path == "/api/chat" else _openai
        return self.send(reply(body, fault) if fault.body is None else fault.body, fault)


def _content(body, fault, seed):
    prompt = [turn for turn in body["messages"] if turn["role"] == "user"][-1]["content"]
    text = prompt if isinstance(prompt, str) else prompt[-1]["text"]
    return seeded_reply(text, seed) if fault.content is ... else fault.content


def _thought(body, fault):
    """By default a wrong answer, which nothing may read; but none before probabilities."""
    usual = "" if body.get("logprobs") else "Answer: C"
    return usual if fault.thought is ... else fault.thought


def _ollama(body, fault):
    content = _content(body, fault, body["options"].get("seed")) or ""
    return {
        "model": body["model"],
        "message": {"role": "assistant", "content": content, "thinking": _thought(body, fault)},
        "done": fault.finish is not None,
        "done_reason": fault.finish,
        "prompt_eval_count": 7,
        "eval_count": 3,
        "logprobs": [{**LOGPROBS[0], "top_logprobs": LOGPROBS}] if body.get("logprobs") else None,
    } | fault.beside


def _openai(body, fault):
    logprobs = {"content": [{**LOGPROBS[0], "top_logprobs": LOGPROBS}]}
    logprobs = logprobs if fault.logprobs is ... else fault.logprobs
    choices = [
        {
            "index": index,
            "finish_reason": fault.finish,
            "message": {
                "role": "assistant",
                "content": _content(body, fault, body.get("seed", 0) + index),
                "reasoning": _thought(body, fault),
            },
            "logprobs": logprobs if body.get("logprobs") else None,
        }
        for index in range(fault.choices or body.get("n", 1))
    ]
    usage = {"prompt_tokens": 7, "completion_tokens": 3 * len(choices), "total_tokens": 10}
    reply = {"id": "1", "model": body["model"], "choices": choices, "usage": usage | fault.usage}
    return reply | fault.beside


class Loopback(ThreadingHTTPServer):
    """`faults` are served first, in order; then whatever `always(body)` gives."""

    request_queue_size = 256

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.models = ["m", "a", "b", "c", "captioner", "orchestrator"]
        self.blind = ["orchestrator"]
        self.version, self.digest, self.owner = "0.33.0", "d1", "someone"
        self.bodies, self.keys, self.faults = [], set(), deque()
        self.paths, self.token_ids = set(), {}
        self.continues, self.trials = True, 0  # of a forced opening
        self.listing = None  # a `Fault` in place of /v1/models
        self.props = None  # a `Fault` that is llama-server's /props
        self.always = lambda body: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        """A client that gave up on a stall is no fault."""

    def stop(self):
        self.shutdown()
        self.server_close()

    def model(self, kind, **settings):
        """The table of a model on this server, reached by one of `KINDS`."""
        url = f"{self.url}/v1" if kind.endswith("openai") else self.url
        classes = {"chat-openai": "langchain_openai:ChatOpenAI"}
        classes["chat-ollama"] = "langchain_ollama:ChatOllama"
        if kind not in classes:
            return {"backend": kind, "url": url, **settings}
        key = {"api_key_env": "LOOPBACK_KEY"} if kind == "chat-openai" else {}
        table = {"backend": "langchain", "url": url, "options": {"class": classes[kind]}}
        return table | key | settings


KINDS = ["ollama", "openai", "chat-ollama", "chat-openai"]
KEY = "key-0123456789-of-the-tests"
