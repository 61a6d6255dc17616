"""Rate limits as services keep them. Each says how long a request must wait; 0 lets it in."""

import math
import threading
import time
from collections import deque

from tests.loopback import Fault


class Bucket:
    """An allowance that refills steadily, as OpenAI's and Anthropic's do."""

    def __init__(self, amount, seconds):
        self.amount, self.seconds = amount, seconds
        self._left, self._at = amount, None

    def take(self, now, cost):
        rate = self.amount / self.seconds
        passed = 0 if self._at is None else now - self._at
        self._left, self._at = min(self.amount, self._left + passed * rate), now
        if self._left < cost:
            return (cost - self._left) / rate
        self._left -= cost
        return 0

    def least_time(self, costs):
        return (sum(costs) - self.amount) / self.amount * self.seconds


class Window:
    """An allowance for any stretch of so many seconds."""

    def __init__(self, amount, seconds):
        self.amount, self.seconds = amount, seconds
        self._taken = deque()

    def take(self, now, cost):
        while self._taken and self._taken[0][0] <= now - self.seconds:
            self._taken.popleft()
        if sum(each for _, each in self._taken) + cost > self.amount:
            return self._taken[0][0] + self.seconds - now
        self._taken.append((now, cost))
        return 0

    def least_time(self, costs):
        return (math.ceil(sum(costs) / self.amount) - 1) * self.seconds


HEADERS = {
    "milliseconds": lambda wait: {"retry-after-ms": math.ceil(wait * 1000)},
    "seconds": lambda wait: {"Retry-After": math.ceil(wait)},
    "none": lambda wait: {},
}


class Limited:
    """Puts a loopback server under `limit`, and counts what it lets in and refuses."""

    def __init__(self, server, limit, header="none", cost=lambda body: 1):
        self.limit, self.accepted, self.refused = limit, [], 0
        self._header, self._cost, self._lock = HEADERS[header], cost, threading.Lock()
        server.always = self._reply

    def _reply(self, body):
        with self._lock:
            now, cost = time.monotonic(), self._cost(body)
            if wait := self.limit.take(now, cost):
                self.refused += 1
                return Fault(429, {"error": {"message": "Rate limit reached"}}, self._header(wait))
            self.accepted.append((now, cost))
            return None
