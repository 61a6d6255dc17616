"""Rate limits as services keep them, and a loopback server that has one."""

import json
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

HEADERS: dict[str, Callable[[float], dict[str, int]]] = {  # how a server names its wait
    "milliseconds": lambda wait: {"retry-after-ms": math.ceil(wait * 1000)},
    "seconds": lambda wait: {"Retry-After": math.ceil(wait)},
    "none": lambda wait: {},
}


@dataclass
class Bucket:
    """An allowance that refills steadily."""

    amount: int
    seconds: float
    _used: float = 0.0
    _at: float = 0.0

    def take(self, now: float, cost: int) -> float:
        """Let a request in and give 0, or say how long it must wait."""
        rate = self.amount / self.seconds
        self._used, self._at = max(0.0, self._used - (now - self._at) * rate), now
        if (excess := self._used + cost - self.amount) > 0:
            return excess / rate
        self._used += cost
        return 0.0

    def least_time(self, costs: Sequence[int]) -> float:
        """Give the least time from the first of these requests to the last."""
        return (sum(costs) - self.amount) / self.amount * self.seconds


@dataclass
class Window:
    """An allowance for any stretch of so many seconds."""

    amount: int
    seconds: float
    _taken: deque[tuple[float, int]] = field(default_factory=deque, repr=False)
    _used: int = 0

    def take(self, now: float, cost: int) -> float:
        """Let a request in and give 0, or say how long it must wait."""
        while self._taken and self._taken[0][0] <= now - self.seconds:
            self._used -= self._taken.popleft()[1]
        if self._used + cost > self.amount:
            return self._taken[0][0] + self.seconds - now
        self._taken.append((now, cost))
        self._used += cost
        return 0.0

    def least_time(self, costs: Sequence[int]) -> float:
        """Give the least time from the first of these requests to the last."""
        return (math.ceil(sum(costs) / self.amount) - 1) * self.seconds


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "LimitedServer"

    def log_message(self, *_: Any) -> None:
        pass

    def _send(self, body: object, wait: float = 0.0) -> None:
        data = json.dumps(body).encode()
        self.send_response(429 if wait else 200)
        headers = HEADERS[self.server.header](wait) if wait else {}
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self) -> None:
        tags = [{"model": name, "digest": f"v{self.server.version}"} for name in "ab"]
        listing = {"data": [{"id": name} for name in "ab"]}
        self._send({"models": tags, "version": "0.33.0"} if "/api/" in self.path else listing)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            return self._send({"model_info": {}})
        if wait := self.server.admit(body):
            return self._send({"error": {"message": "Rate limit reached"}}, wait)
        version = self.server.version
        message = {"role": "assistant", "content": f"Answer: {'AB'[version - 1]}"}
        if self.path == "/api/chat":
            return self._send({"message": message, "done": True})
        served = {"model": f"v{version}", "system_fingerprint": f"fp{random.randrange(4)}"}
        return self._send({"choices": [{"message": message, "finish_reason": "stop"}], **served})


class LimitedServer(ThreadingHTTPServer):
    """Serves the models "a" and "b" by OpenAI's API and Ollama's.

    Version 1 answers A, and version 2 answers B. Fingerprints vary within each.
    """

    request_queue_size = 256

    def __init__(
        self, limit: Bucket | Window | None = None, unit: str = "requests", header: str = "none"
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.header, self.version, self.refused = header, 1, 0
        self.accepted: list[tuple[float, int]] = []  # when, and at what cost
        self._limit, self._unit, self._lock = limit, unit, threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def admit(self, body: dict[str, Any]) -> float:
        """Count a request, and say how long it must wait."""
        cost = len(json.dumps(body["messages"])) // 4 if self._unit == "tokens" else 1
        with self._lock:
            now = time.monotonic()
            if wait := self._limit.take(now, cost) if self._limit else 0.0:
                self.refused += 1
            else:
                self.accepted.append((now, cost))
        return wait

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
