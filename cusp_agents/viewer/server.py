"""The viewer's server. It listens on loopback, and no request names a file."""

import re
import socket
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from threading import Lock

import uvicorn
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import request_response

from cusp_agents.errors import CuspError, InputError
from cusp_agents.records import Record
from cusp_agents.support.text import printable
from cusp_agents.viewer.edits import Edit
from cusp_agents.viewer.page import load_page
from cusp_agents.viewer.queues import Certifying, Queues, Wanted
from cusp_agents.viewer.source import ShownRun, pair_of

DEFAULT_PORT = 8686

# Any port, so that a tunnel may change it. A name that an outsider controls never matches.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_RESOURCE = re.compile(r"/api/([01])/(listing|question|events|standing|figures|image)")
_WRITE = re.compile(r"/api/([01])/(edit|queue|certify)")
_IDS = TypeAdapter(list[str])
_MOST_BYTES = 2**26
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _json(record: Record) -> Response:
    return Response(record.model_dump_json(), media_type="application/json")


def _resource(source: ShownRun, name: str, query: Mapping[str, str], body: bytes) -> Response:
    item = query.get("id", "")
    if name == "listing":
        cursor = query.get("cursor", "")
        start = int(cursor) if re.fullmatch("[0-9]{1,12}", cursor) else 0
        return _json(source.listing(query.get("epoch", ""), start))
    if name == "question":
        return _json(source.question(item))
    if name == "events":
        return _json(source.events(item))
    if name == "standing":
        return _json(source.standing())
    if name == "figures":
        try:
            ids = _IDS.validate_json(body) if body else None
        except ValidationError:
            return PlainTextResponse("Send the questions' ids as a JSON list.", 400)
        return _json(source.figures(ids, agents=query.get("agents") != "no"))
    if re.fullmatch("[0-9a-f]{64}", item) and (image := source.run.image(item)):
        return Response(image.data, media_type="image/png")
    return PlainTextResponse("The run has no such image.", 404)


def _is_own_page(request: Request) -> bool:
    """Tell whether the viewer's page sent a request. No page can forge or drop its `Origin`."""
    origin = f"http://{request.headers['Host']}"
    return request.method == "POST" and request.headers.get("Origin") == origin


def _write(queues: Queues, name: str, body: bytes) -> Response:
    try:
        if name == "edit":
            return _json(queues.save(Edit.model_validate_json(body)))
        if name == "queue":
            return _json(queues.next(Wanted.model_validate_json(body)))
        return _json(queues.certify(Certifying.model_validate_json(body)))
    except ValidationError as error:
        return JSONResponse(
            {"problem": f"The request is malformed: {error.errors()[0]['msg']}"}, 400
        )


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = f"cannot listen on port {port}: {error.strerror}"
        raise InputError(f"{cause}; choose another with --port") from error


class Viewer(AbstractContextManager["Viewer"]):
    """Serves one or two runs on `port`; with None, on the usual port or else any free one."""

    def __init__(self, sources: Sequence[ShownRun], port: int | None = None) -> None:
        page = load_page()
        self.sources = sources
        self._queues = [Queues(source.run.path) for source in sources]
        self.document = page.head("cusp", len(sources), served=True) + page.tail()
        self._socket, self._serving = _listen(port), Lock()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/"
        headers = [*_HEADERS.items(), ("Content-Security-Policy", page.policy(served=True))]
        app = request_response(self._reply)
        config = uvicorn.Config(app, headers=headers, lifespan="off", ws="none", log_config=None)
        self._server = uvicorn.Server(config)

    async def _reply(self, request: Request) -> Response:
        if not _LOOPBACK.fullmatch(",".join(request.headers.getlist("Host"))):
            return PlainTextResponse(f"Open the viewer at {self.url}", 403)
        if request.scope["path"] == "/":
            return HTMLResponse(self.document)
        if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            return PlainTextResponse("Only the viewer's own page may read a run.", 403)
        body = bytearray()
        async for part in request.stream():
            body += part
            if len(body) > _MOST_BYTES:
                return PlainTextResponse("The request is too large.", 413)
        return await run_in_threadpool(self._answer, request, bytes(body))

    def _answer(self, request: Request, body: bytes) -> Response:
        path, sources = request.scope["path"], self.sources
        try:
            if path == "/api/0/comparison" and len(sources) == 2:
                return _json(pair_of(sources))
            if (found := _RESOURCE.fullmatch(path)) and int(found[1]) < len(sources):
                return _resource(sources[int(found[1])], found[2], request.query_params, body)
            if (found := _WRITE.fullmatch(path)) and int(found[1]) < len(sources):
                if not _is_own_page(request):
                    return PlainTextResponse("Only the viewer's own page may write to a run.", 403)
                if request.query_params.get("stamp") != sources[int(found[1])].stamp:
                    raise InputError("another run is served here now: reload the page")
                return _write(self._queues[int(found[1])], found[2], body)
        except (CuspError, OSError) as error:  # for the page to show, so not a failed request
            return JSONResponse({"problem": printable(str(error))})
        return PlainTextResponse("The viewer has no such page.", 404)

    def serve_forever(self) -> None:
        """Answer requests until Ctrl-C or `shutdown`."""
        with self._serving:
            self._server.run([self._socket])

    def shutdown(self, *_: object) -> None:
        """Stop serving, and free the port."""
        self._server.should_exit = True
        with self._serving:
            self._socket.close()

    __exit__ = shutdown
