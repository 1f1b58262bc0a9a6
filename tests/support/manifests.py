"""A changelog and an npm project for the sample repository. Its packages are local folders."""

import json

from tests.support.world import edit

CHANGELOG = "# Changes\n\n## Unreleased\n\n- Round.\n\n## 1.0.0 (2020-01-01)\n\n- Open the shop.\n"


def manifest(*names):
    dependencies = {name: f"file:vendor/{name}" for name in names}
    return json.dumps({"name": "shop", "dependencies": dependencies}, indent=2) + "\n"


FILES = {
    "CHANGELOG.md": CHANGELOG,
    "package.json": manifest(),
    "package-lock.json": '{\n  "lockfileVersion": 3\n}\n',
    **{
        f"vendor/{name}/package.json": json.dumps({"name": name, "version": "1.0.0"})
        for name in ("fonts", "icons")
    },
}


def adding(name, entry):
    """The edits that add a dependency and a line of the changelog."""
    return [
        edit(manifest(), manifest(name), "package.json"),
        edit("- Round.\n", f"- Round.\n- {entry}\n", "CHANGELOG.md"),
    ]


def locked(text):
    return sorted(json.loads(text)["packages"][""]["dependencies"])
