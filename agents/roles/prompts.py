"""Prompts are templates beside their agents. Each has a `system` block, which never varies, and a `body`."""

import re
from pathlib import Path
from typing import Any

import jinja2

from agents.reports.runner_output import failures_only
from agents.text import clip


def data(text: str, source: str, limit: int = 30_000) -> str:
    """Clip untrusted text and wrap it in a `<data>` tag for a prompt, escaped so it cannot close the tag."""
    inner = re.sub(
        r"<(?=\s*/?\s*data\s*(?:>|source=))", "&lt;", clip(text.strip("\n"), limit), flags=re.IGNORECASE
    )
    return f'<data source="{source}">\n{inner}\n</data>'


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {"data": data, "clip": clip, "failures_only": failures_only}


def render(name: str, /, **facts: Any) -> str:
    """Render the `body` block of the named prompt template with these variables."""
    return _block(name, "body", facts)


def system_prompt(name: str) -> str:
    """Render the `system` block of the named agent's prompt template."""
    return _block(name, "system", {})


def _block(name: str, block: str, facts: dict[str, Any]) -> str:
    """Render one block of a prompt template, with the shared macros available as `show`."""
    template = TEMPLATES.get_template(f"{name.replace('-', '_')}.md.j2")
    context = template.new_context({"show": TEMPLATES.get_template("parts.md.j2").module, **facts})
    return "".join(template.blocks[block](context)).strip()
