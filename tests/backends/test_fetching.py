"""Every connection here goes to the test's own server on loopback."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from langchain_core.messages import HumanMessage

from cusp_agents import build_graph
from cusp_agents.backends import image_sources
from cusp_agents.backends.image_sources import allowed_addresses, fetch_image, is_public
from cusp_agents.errors import DataError
from cusp_agents.scenario.specs import ImagesSpec
from tests.langchain.models import colours_seen, png, team_saying

OWN = {"private_hosts": ["127.0.0.1"]}


class Pictures(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.asked.append((self.headers["Host"].partition(":")[0], self.path))
        away = f"http://inner.test:{self.server.server_port}/red"
        onward = {"/moved": "/red", "/loop": "/loop", "/away": away, "/file": "file:///red.png"}
        self.send_response(302 if self.path in onward else 404 if "gone" in self.path else 200)
        self.send_header("Location", onward.get(self.path, ""))
        self.end_headers()
        with suppress(OSError):
            for _ in range(200 * (self.path == "/drip")):
                self.wfile.write(b".")
                time.sleep(0.02)
            self.wfile.write(png())


@pytest.fixture
def site(monkeypatch):
    async def resolved(host):
        return ["127.0.0.1"]

    monkeypatch.setattr(image_sources, "_resolved", resolved)
    with ThreadingHTTPServer(("127.0.0.1", 0), Pictures) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_only_public_addresses_are_public():
    public = "93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822"
    private = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1
        192.0.0.192 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::
        fd00::1 fe80::1%eth0 fec0::1 ff0e::1 2001::1"""
    assert list(filter(is_public, f"{public} {private}".split())) == public.split()


async def test_one_private_address_among_a_names_refuses_it(monkeypatch):
    async def resolved(host):
        return ["93.184.216.34", *["10.0.0.1"] * host.startswith("mixed")]

    monkeypatch.setattr(image_sources, "_resolved", resolved)
    spec = ImagesSpec(hosts=["*.Example.test"])
    assert await allowed_addresses(httpx.URL("https://A.example.test/"), spec) == ["93.184.216.34"]
    for host in "mixed.example.test", "a.example.test.other.test", "a.example.test@other.test":
        with pytest.raises(DataError):
            await allowed_addresses(httpx.URL(f"https://{host}/"), spec)


@pytest.mark.parametrize(
    ("path", "settings", "said", "requests"),
    [
        ("/red", {}, "list it in images.hosts", 0),
        ("/red", {"hosts": ["*"]}, "has a private address", 0),
        ("/away", OWN, "no image is fetched from inner.test", 1),
        ("/away", OWN | {"hosts": ["*"]}, "inner.test has a private address", 1),
        ("/file", OWN, "must start with http", 1),
        ("/loop", OWN, "redirects more than 3 times", 4),
        ("/red", OWN | {"max_bytes": 20}, "over 20 bytes", 1),
        ("/drip", OWN | {"timeout": 0.3}, r"took over 0\.3 s", None),
        ("/gone?token=secret", OWN, "status 404 for the image: check its URL$", 1),
    ],
)
async def test_what_is_not_allowed_is_refused(site, path, settings, said, requests):
    with pytest.raises(DataError, match=said):
        await fetch_image(site.url + path, ImagesSpec(**settings))
    assert requests in (None, len(site.asked))


def test_an_allowed_url_is_fetched_once_from_the_address_that_was_checked(site):
    team = team_saying(images={"private_hosts": ["pictures.test"]})
    block = {"type": "image", "url": f"http://pictures.test:{site.server_port}/moved"}
    build_graph(team).invoke({"messages": [HumanMessage([block, "Which colour?"])]})
    assert site.asked == [("pictures.test", "/moved"), ("pictures.test", "/red")]
    assert colours_seen(team.requests[0]) == [(255, 0, 0)]
