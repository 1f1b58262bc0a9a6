"""Tasks with a known fix: rows of a bugs table, or SWE-bench instances."""

import csv
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from agents.errors import InputError
from agents.workspace.repository import Changes, Repository


@dataclass(frozen=True)
class Case:
    id: str
    repo: str
    base: str
    issue: str
    failing: list[str]
    row: dict

    def upstream(self, repository: Repository) -> tuple[Changes, str]:
        """The upstream tests, and the tree that has them with the upstream fix."""
        if fix := self.row.get("fix_commit"):
            files = self.row["test_files"].split(",")
            return {path: repository.read(fix, path) for path in files}, repository.tree_of(fix)
        tested = applied(repository, self.base, self.row.get("test_patch", ""))
        return repository.changes(self.base, tested), applied(repository, tested, self.row.get("patch", ""))


def read_cases(path: Path, issues: Path) -> list[Case]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".tsv":
            rows = csv.DictReader(text.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
            return [_bug(row, issues) for row in rows]
        is_array = text.lstrip().startswith("[")
        instances = (
            json.loads(text) if is_array else [json.loads(line) for line in text.split("\n") if line.strip()]
        )
        return [_instance(instance) for instance in instances]
    except KeyError as error:
        raise InputError(f"a task in {path} has no {error}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the tasks in {path}: {error}") from None


def _bug(row: dict, issues: Path) -> Case:
    fix = row["fix_commit"][:7]
    name = f"{row['repo'].replace('/', '__')}-{fix}"
    issue = (issues / f"{fix}.md").read_text(encoding="utf-8-sig")
    return Case(name, row["repo"], row["parent_commit"], issue, [row["failing_tests"]], row)


def _instance(row: dict) -> Case:
    failing = row.get("FAIL_TO_PASS") or []
    failing = json.loads(failing) if isinstance(failing, str) else failing
    return Case(row["instance_id"], row["repo"], row["base_commit"], row["problem_statement"], failing, row)


def applied(repository: Repository, tree: str, patch: str) -> str:
    """The tree with a diff applied."""
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        repository.git("read-tree", tree, env=env)
        repository.git("apply", "--cached", "--allow-empty", stdin=patch.encode(), env=env)
        return repository.line("write-tree", env=env)
