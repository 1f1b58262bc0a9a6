"""Text files attached to an issue, such as logs. Only GitHub's own addresses are opened."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

import httpx

from agents.code.file_text import FileText
from bot.github.api import Connection, web_url
from bot.github.screenshots import AttachmentSkipped, download

MAX_BYTES = 2_000_000

_LINK = re.compile(r"(?:(?<!!)\[(?P<label>[^\]\n]{0,200})\]\(\s*<?|(?<![(\"'=]))(?P<url>https?://[^\s)>\]]+)")
_UPLOADED = re.compile(r"https?://[^/]+/(?:user-attachments|[\w.-]+/[\w.-]+)/files/\w")
_FILE_NAME = re.compile(r"(?i)\S+\.(?:log|txt|out|zip|gz)")


@dataclass(frozen=True)
class IssueAttachment:
    """A link to a file that is attached to an issue or a comment."""

    name: str
    url: str


def attachments_in(text: str) -> list[IssueAttachment]:
    """Find the links in Markdown to uploaded files, or whose label is a log or archive's file name."""
    names: dict[str, str] = {}
    for link in _LINK.finditer(text):
        url, label = link["url"], link["label"] or ""
        if _UPLOADED.match(url) or _FILE_NAME.fullmatch(label):
            names[url] = label or unquote(url.rpartition("/")[2])
    return [IssueAttachment(name, url) for url, name in names.items()]


def read_attachment(connection: Connection, attachment: IssueAttachment) -> str:
    """Download an attachment and return its text. Raises AttachmentSkipped with the cause.

    No token is sent: GitHub accepts none for these files.
    """
    try:
        server = httpx.URL(web_url(connection.api_url))
        _, content = download(connection.client, httpx.URL(attachment.url), server, MAX_BYTES)
        text = FileText(content)
    except (httpx.HTTPError, httpx.InvalidURL):
        raise AttachmentSkipped("it could not be downloaded") from None
    if text.binary:
        raise AttachmentSkipped("it is not a text file")
    return text.shown
