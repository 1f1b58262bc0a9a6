"""Images attached to an issue. Anyone can write an address there, so only GitHub's own are opened."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import httpx

from bot.github.api import Connection, web_url

MAX_IMAGES = 5
MAX_BYTES = 5_000_000
MAX_REDIRECTS = 3
MEDIA_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

IMAGE = re.compile(
    r"""!\[[^\]\n]{0,500}\]\(\s*<?(https?://[^\s)>]+)|<img\s[^>]{0,1000}?\bsrc=["']?(https?://[^\s"'>]+)""",
    re.IGNORECASE,
)
ATTACHMENT = re.compile(
    r"https://(github\.com/(user-attachments|[\w.-]+/[\w.-]+)/(assets|files)"
    r"|(private-)?user-images\.githubusercontent\.com"
    r"|objects\.githubusercontent\.com/github-production-repository-file-5c1aeb"
    r"|github-production-(user-asset-6210df|repository-file-5c1aeb)\.s3\.amazonaws\.com)/"
)


@dataclass(frozen=True)
class Image:
    url: str
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Screenshots:
    """The images that were downloaded, and the reason for each one that was not."""

    images: list[Image] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # address -> why it was not read


class AttachmentSkipped(Exception):
    """An attached file or image was not read. The message says why."""


def image_urls(text: str) -> list[str]:
    """List the distinct URLs of the Markdown and HTML images in a text, in order."""
    return list(dict.fromkeys(html.unescape(first or second) for first, second in IMAGE.findall(text)))


def download_screenshots(connection: Connection, urls: Sequence[str], signed: Sequence[str]) -> Screenshots:
    """Download up to MAX_IMAGES images from GitHub's hosts, and record why others are skipped.

    No token is sent. `signed` are links that may open the same files; each contains its file's id.
    """
    result = Screenshots()
    server = httpx.URL(web_url(connection.api_url))
    tried = 0
    for url in urls:
        try:
            _require_github_host(httpx.URL(url), server)
            tried += 1
            if tried > MAX_IMAGES:
                raise AttachmentSkipped(f"only the first {MAX_IMAGES} images are read")
            link = httpx.URL(signed_link(url, signed) or url)
            media_type, data = download(connection.client, link, server, MAX_BYTES)
            if media_type not in MEDIA_TYPES:
                raise AttachmentSkipped("it is not a PNG, JPEG, GIF or WebP image")
            result.images.append(Image(url, media_type, data))
        except AttachmentSkipped as reason:
            result.skipped[url] = str(reason)
        except (httpx.HTTPError, httpx.InvalidURL):
            result.skipped[url] = "it could not be downloaded"
    return result


def signed_link(url: str, signed: Sequence[str]) -> str | None:
    """Return the link in `signed` that contains the id of the file at `url`, or None."""
    name = PurePosixPath(url.partition("?")[0]).stem
    return next((link for link in signed if len(name) >= 32 and name in link), None)


def _require_github_host(url: httpx.URL, server: httpx.URL) -> None:
    """Raise AttachmentSkipped unless `url` is on GitHub's attachment hosts or the Enterprise `server`."""
    on_server = (url.scheme, url.port) == (server.scheme, server.port) and (
        url.host in (server.host, f"media.{server.host}") and server.host != "github.com"
    )
    if url.userinfo or not (on_server or ATTACHMENT.match(str(url))):
        raise AttachmentSkipped("it is not an attachment on GitHub")


def download(client: httpx.Client, url: httpx.URL, server: httpx.URL, limit: int) -> tuple[str, bytes]:
    """Download a file of at most `limit` bytes, and return its media type and content.

    Raises AttachmentSkipped if it is larger, or if the URL or any redirect is not GitHub's.
    """
    for _ in range(MAX_REDIRECTS + 1):
        _require_github_host(url, server)
        with client.stream("GET", url, headers={"Accept": "*/*"}, follow_redirects=False) as response:
            if response.next_request is None:
                return _read_limited(response.raise_for_status(), limit)
            url = response.next_request.url
    raise AttachmentSkipped("it redirects too often")


def _read_limited(response: httpx.Response, limit: int) -> tuple[str, bytes]:
    """Return a streamed response's media type and body. Raises AttachmentSkipped past `limit` bytes."""
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    data = bytearray()
    for chunk in response.iter_bytes():
        data += chunk
        if len(data) > limit:
            raise AttachmentSkipped(f"it is larger than {limit // 1_000_000} MB")
    return media_type, bytes(data)
