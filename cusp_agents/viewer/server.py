"""The viewer's server. It listens on loopback, and no request names a file."""

import errno
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl

from cusp_agents.errors import CuspError, InputError
from cusp_agents.records import Record
from cusp_agents.viewer.figures import comparison_of
from cusp_agents.viewer.page import load_page
from cusp_agents.viewer.source import Source

DEFAULT_PORT = 8686

# Any port, so that a tunnel may change it. A name that an outsider controls never matches.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_RESOURCE = re.compile(r"/api/([01])/(listing|question|events|figures|image)")


@dataclass(frozen=True)
class _Reply:
    body: bytes
    kind: str = "application/json"
    status: HTTPStatus = HTTPStatus.OK


def _json(record: Record) -> _Reply:
    return _Reply(record.model_dump_json().encode())


def _refusal(status: HTTPStatus, reason: str) -> _Reply:
    return _Reply(f"{reason}\n".encode(), "text/plain; charset=utf-8", status)


def _resource(source: Source, name: str, query: dict[str, str]) -> _Reply:
    item = query.get("id", "")
    if name == "listing":
        cursor = query.get("cursor", "")
        start = int(cursor) if re.fullmatch("[0-9]{1,12}", cursor) else 0
        return _json(source.listing(query.get("epoch", ""), start))
    if name == "question":
        return _json(source.question(item))
    if name == "events":
        return _json(source.events(item))
    if name == "figures":
        return _json(source.figures())
    if re.fullmatch("[0-9a-f]{64}", item) and (image := source.run.image(item)):
        return _Reply(image.data, "image/png")
    return _refusal(HTTPStatus.NOT_FOUND, "The run has no such image.")


class _Handler(BaseHTTPRequestHandler):
    server: "Viewer"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        reply = self._reply()
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.kind)
        self.send_header("Content-Length", str(len(reply.body)))
        self.send_header("Content-Security-Policy", self.server.policy)
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(reply.body)

    def _reply(self) -> _Reply:
        hosts = self.headers.get_all("Host", [])
        if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
            return _refusal(HTTPStatus.FORBIDDEN, f"Open the viewer at {self.server.url}")
        path, _, query = self.path.partition("?")
        if path == "/":
            return _Reply(self.server.document, "text/html; charset=utf-8")
        if self.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            return _refusal(HTTPStatus.FORBIDDEN, "Only the viewer's own page may read a run.")
        try:
            return self._data(path, dict(parse_qsl(query)))
        except (CuspError, OSError) as error:
            # Damage is something for the page to show, not a failed request.
            return _Reply(json.dumps({"problem": str(error)}).encode())

    def _data(self, path: str, query: dict[str, str]) -> _Reply:
        sources = self.server.sources
        if path == "/api/0/comparison" and len(sources) == 2:
            return _json(comparison_of(sources[0].summaries(), sources[1].summaries()))
        if (found := _RESOURCE.fullmatch(path)) and int(found[1]) < len(sources):
            return _resource(sources[int(found[1])], found[2], query)
        return _refusal(HTTPStatus.NOT_FOUND, "The viewer has no such page.")

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: a page that follows a run asks every second."""


class Viewer(ThreadingHTTPServer):
    """Serves one or two runs on `port`; with None, on the usual port or else any free one."""

    request_queue_size = 64
    allow_reuse_address = sys.platform != "win32"  # there it would share a port that is in use

    def __init__(self, sources: Sequence[Source], port: int | None = None) -> None:
        page = load_page()
        self.sources = sources
        self.policy = page.policy(served=True)
        self.document = (page.head("cusp", len(sources), served=True) + page.tail()).encode()
        self._any_port = port is None
        try:
            super().__init__(("127.0.0.1", DEFAULT_PORT if port is None else port), _Handler)
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port}: {error.strerror}; choose another with --port"
            ) from error

    @property
    def url(self) -> str:
        """Where the page is."""
        return f"http://127.0.0.1:{self.server_address[1]}/"

    def server_bind(self) -> None:
        # HTTPServer's own version looks up the host's name, which can take seconds.
        try:
            TCPServer.server_bind(self)
        except OSError as error:
            if not self._any_port or error.errno != errno.EADDRINUSE:
                raise
            self.server_address = ("127.0.0.1", 0)
            TCPServer.server_bind(self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a closed tab is no fault
            super().handle_error(request, client_address)
