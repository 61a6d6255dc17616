"""An image file's bytes: from a path, a data URI, base64, a file object or an untrusted URL."""

import asyncio
import base64
import re
import socket
import stat
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from typing import BinaryIO

import httpx

from cusp_agents import limits
from cusp_agents.errors import ImageError, LimitError
from cusp_agents.scenario.specs import ImagesSpec

Encoded = str | Path | bytes | bytearray | memoryview | BinaryIO

# How PNG, JPEG, GIF, WebP, BMP, TIFF, AVIF, HEIC and PDF begin in base64; no name is so long.
_BASE64 = re.compile(
    r"(?:iVBORw0KGg|/9j/|R0lGOD|UklGR|Qk[0-3]|SUkqA|TU0AK|AAAA..Z0eXB|JVBERi0)[A-Za-z0-9+/\s]{32}"
)
_NAME_CHARS = 300


def is_inline(text: str) -> bool:
    """Whether `text` is an image itself, as a data URI or bare base64, rather than its path."""
    return text[:5].lower() == "data:" or bool(_BASE64.match(text) and "." not in text)


def name_of(source: object) -> str:
    """What messages call an image. One that is written out is never repeated."""
    if not isinstance(source, str | Path) or is_inline(str(source)):
        return "the image"
    return f"the image {str(source)[:_NAME_CHARS]}"


def image_bytes(source: Encoded) -> bytes:
    """The content of `source`. A file object is read from its start, so it can be used again."""
    name = name_of(source)
    try:
        data = _content(source)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        remedy = "check the path" if isinstance(source, str | Path) else 'open it with "rb"'
        if isinstance(source, str) and is_inline(source):
            remedy = "write it as data:image/png;base64,..."
        raise ImageError(f"cannot read {name} ({reason}): {remedy}") from None
    if len(data) > limits.IMAGE_BYTES:
        raise LimitError(f"{name} is over {limits.IMAGE_BYTES:,} bytes: shrink it")
    return data


def _content(source: Encoded) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str) and is_inline(source):
        header, _, payload = source[: 2 * limits.IMAGE_BYTES].rpartition(",")
        if header and not header.lower().endswith(";base64"):
            raise ValueError("it is not base64")
        return base64.urlsafe_b64decode(payload + "==")  # either alphabet, padded or not
    if isinstance(source, str | Path):
        status = Path(source).stat()
        if not stat.S_ISREG(status.st_mode):  # a pipe or a device may never end
            raise ValueError("it is not a file")
        with Path(source).open("rb") as file:
            return file.read(min(status.st_size, limits.IMAGE_BYTES + 1))
    if not hasattr(source, "read"):
        kinds = "a path, bytes, a binary file or a Pillow image"
        raise ImageError(f"an image cannot be a {type(source).__name__}: give {kinds}")
    if source.seekable():
        source.seek(0)
    if not isinstance(data := source.read(limits.IMAGE_BYTES + 1), bytes):
        raise ValueError("the file is open as text")
    return data


_REDIRECTS = 3
_UNICAST = ip_network("2000::/3")
_TRANSLATED = ip_network("64:ff9b::/96")
# Python calls these global: protocol assignments, and Azure's service on each of its machines.
_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def is_public(address: str) -> bool:
    """Whether an IP address is on the public internet, as is any IPv4 address within it."""
    found = ip_address(address)
    if isinstance(found, IPv6Address):
        translated = IPv4Address(found.packed[-4:]) if found in _TRANSLATED else None
        if within := found.ipv4_mapped or found.sixtofour or translated:
            return is_public(str(within))
        return found in _UNICAST and found.is_global
    return found.is_global and not (found.is_multicast or any(found in net for net in _INTERNAL))


def _listed(host: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(host, pattern.lower()) for pattern in patterns)


async def _resolved(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def allowed_addresses(url: httpx.URL, spec: ImagesSpec) -> list[str]:
    """The addresses of the URL's host, or an error if it may not be contacted."""
    host = url.raw_host.decode()
    if url.scheme not in ("http", "https") or not host:
        raise ImageError("an image's URL must start with http:// or https://: or send its bytes")
    private = _listed(host, spec.private_hosts)
    if not (private or _listed(host, spec.hosts)):
        raise ImageError(
            f"no image is fetched from {host[:255]}: send its bytes, or list it in images.hosts"
        )
    addresses = await _resolved(host)
    if not (private or all(map(is_public, addresses))):
        raise ImageError(f"{host} has a private address: to allow it, set images.private_hosts")
    return addresses


async def _get(client: httpx.AsyncClient, url: httpx.URL, addresses: list[str]) -> httpx.Response:
    """Connect to an address that was checked: a second look-up might give another."""
    headers = {
        "Host": url.netloc.decode(),
        "Accept": "image/*, application/pdf",
        "Accept-Encoding": "identity",
    }
    name = {"sni_hostname": url.raw_host.decode()}
    pinned = url.copy_with(host=addresses[0])
    request = httpx.Request("GET", pinned, headers=headers, extensions=name)
    try:
        return await client.send(request, stream=True)
    except httpx.ConnectError:
        if not addresses[1:]:
            raise
    return await _get(client, url, addresses[1:])


async def _body(response: httpx.Response, host: str, limit: int) -> bytes:
    if not response.is_success:
        raise ImageError(f"{host} gave status {response.status_code} for the image: check its URL")
    data = bytearray()
    async for chunk in response.aiter_raw():  # never unpacked, so it cannot grow
        data += chunk
        if len(data) > limit:
            raise LimitError(f"the image is over {limit:,} bytes: raise images.max_bytes")
    return bytes(data)


async def _follow(url: httpx.URL, spec: ImagesSpec) -> bytes:
    for _ in range(_REDIRECTS + 1):
        addresses = await allowed_addresses(url, spec)
        # A proxy would look the name up again. Making a client reads the certificates from disk.
        client = await asyncio.to_thread(httpx.AsyncClient, trust_env=False, timeout=None)
        async with client:
            response = await _get(client, url, addresses)
            try:
                if not response.has_redirect_location:
                    return await _body(response, url.host, spec.max_bytes)
                url = url.join(response.headers["Location"])
            finally:
                await response.aclose()
    raise ImageError(f"the image's URL redirects more than {_REDIRECTS} times: give the last one")


async def fetch_image(url: str, spec: ImagesSpec) -> bytes:
    """The bytes at `url`. Every redirect is checked as the first URL is.

    No error repeats the URL, which may hold a token.
    """
    try:
        async with asyncio.timeout(spec.timeout):
            return await _follow(httpx.URL(url), spec)
    except TimeoutError:
        raise ImageError(
            f"the image took over {spec.timeout:g} s: send its bytes, or raise images.timeout"
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError, OverflowError) as error:
        raise ImageError(
            f"cannot fetch the image ({type(error).__name__}): check its URL"
        ) from None
