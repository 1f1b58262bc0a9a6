"""Restores the sections of a TOML or INI file that configure tests and checks."""

import re
from collections.abc import Sequence
from dataclasses import replace

from agents.environments.tree_folder import Folder, table
from agents.workspace.repository import Changes, File


def restore_sections(baseline: Folder, patched: Folder, path: str, names: Sequence[str]) -> Changes:
    """The change that gives a file the baseline's sections of these dotted names, and keeps the rest.

    In a name such as `tool.ruff`, an INI file may leave out `tool.` or write `tool:`. If the patch sets such
    a table in another way, as by dotted keys, the whole file is restored.
    """
    if not patched.has(path):
        return {}
    headers = "|".join(re.escape(name).replace(r"tool\.", "(?:tool[.:])?") for name in names)
    section = re.compile(rf"(?ms)^\[\[?(?:{headers})\b[^\n]*\].*?(?=^\[[\w.\[\"]|\Z)")
    old, new = ([part.strip() for part in section.findall(at.text(path))] for at in (baseline, patched))
    changes: Changes = {}
    restored = patched
    if old != new:
        text = "\n".join([section.sub("", patched.text(path)), *old, ""])
        changes = {path: File(content=text.encode())}
        restored = replace(patched, tree=patched.repository.tree_with(patched.tree, changes))
    for keys in (name.split(".") for name in names):
        if table(baseline.data(path), *keys) != table(restored.data(path), *keys):
            return {path: baseline.repository.read(baseline.tree, path)}
    return changes
