"""The files that configure JavaScript tests and linters, and how to restore the baseline's settings."""

import json
import re
from collections.abc import Mapping
from typing import Any

from agents.environments.ecosystems.base import (
    RunnerFiles,
)
from agents.environments.ecosystems.node import scripts
from agents.environments.tree_folder import Folder, named, table
from agents.project.manifests import NODE
from agents.workspace.repository import Changes, File

_TSCONFIG = r"[tj]sconfig[\w.-]*\.json"
_STRICTNESS = r"strict\w*|no(?!Emit$)\w+|check\w+|allow(Js|Un\w+)|skip\w+|exact\w+|useUnknown\w+|alwaysStrict"

FILES = RunnerFiles(
    settings=r"\.mocharc\.\w+|(jest|vitest)\.(config|workspace|setup)\.\w+|ava\.config\.\w+|\.taprc"
    r"|\.(eslint|prettier|oxlint)(rc(\.\w+)?|ignore)|(eslint|prettier|xo)\.config\.\w+|biome\.jsonc?",
    mixed_settings=rf"package\.json|vite\.config\.\w+|{_TSCONFIG}",
)


def restore(baseline: Folder, patched: Folder, path: str) -> Changes:
    """The change that restores the baseline's test, lint and strictness keys in a JSON settings file.

    Empty unless the file is a package.json or a tsconfig in which the patch changed those keys.
    """
    if not named(f"{NODE.markers}|{_TSCONFIG}", path):
        return {}
    old, new = scripts.tsconfig(baseline, path), scripts.tsconfig(patched, path)
    keys, inner, inner_keys = "include|exclude|files|extends", "compilerOptions", _STRICTNESS
    if named(NODE.markers, path):
        keys, inner = "jest|mocha|ava|tap|xo|eslintConfig|eslintIgnore|prettier", "scripts"
        inner_keys = f"(pre|post)?test.*|{scripts.CHECK_NAME}"
    restored = _with_keys(new, old, keys)
    if (held := _with_keys(table(new, inner), table(old, inner), inner_keys)) or inner in new:
        restored[inner] = held
    if not (old and new) or restored == new:
        return {}
    return {path: File(content=f"{json.dumps(restored, indent=2, ensure_ascii=False)}\n".encode())}


def _with_keys(new: Mapping[str, Any], old: Mapping[str, Any], pattern: str) -> dict[str, Any]:
    """A copy of `new` in which the keys that match the pattern are present and valued as in `old`."""
    matches = re.compile(pattern).fullmatch
    kept = {key: value for key, value in new.items() if key in old or not matches(key)}
    return kept | {key: value for key, value in old.items() if matches(key)}
