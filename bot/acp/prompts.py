"""Reads the content blocks of a prompt."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from acp import schema

from agents.errors import InputError
from bot.local.prompts import EditorAttachment, EditorPrompt

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

_FIRST_LINE = re.compile(r"L?([1-9]\d{0,8})")


def read_prompt(blocks: Sequence[Block], folder: Path) -> EditorPrompt:
    """Convert ACP content blocks to a prompt with text, attachments and images. Audio is an InputError.

    An attachment in the middle of the text is also named at that point in the text. One before or after it is
    not, because an editor may add the open file by itself, even to a command.
    """
    text, attachments, images = "", [], []
    mentioned: list[str] = []
    for block in blocks:
        if isinstance(block, schema.ImageContentBlock):
            images.append(f"data:{block.mime_type};base64,{block.data}")
        elif isinstance(block, schema.AudioContentBlock):
            raise InputError("a prompt cannot hold audio")
        elif not isinstance(block, schema.TextContentBlock):
            resource = block if isinstance(block, schema.ResourceContentBlock) else block.resource
            content = resource.text if isinstance(resource, schema.TextResourceContents) else None
            attachments.append(_attachment(resource.uri, content, folder))
            mentioned.append(attachments[-1].name)
        elif block.text.strip():
            between = f" {' '.join(mentioned)} " if mentioned else "\n"
            text = f"{text.rstrip(' ')}{between}{block.text}" if text else block.text
            mentioned = []
    return EditorPrompt(text, tuple(attachments), tuple(images))


def _attachment(uri: str, text: str | None, folder: Path) -> EditorAttachment:
    """Build an attachment from a resource's URI, with the file and first selected line that it names.

    A selection has its lines in the fragment, as in `#L10:20`. Zed may name the file in the query.
    """
    try:
        parts = urlsplit(uri)
    except ValueError:
        raise InputError(f"the attachment {uri!r} is not a URI") from None
    path = unquote(parts.path) if parts.scheme in ("file", "") else parse_qs(parts.query).get("path", [""])[0]
    if not path or "\0" in path:
        return EditorAttachment(uri, text=text)
    name, lines = os.path.relpath(folder / path, folder), _FIRST_LINE.match(parts.fragment)
    line = int(lines[1]) if lines else None
    return EditorAttachment(f"{name} (from line {line})" if line else name, folder / path, line, text)
