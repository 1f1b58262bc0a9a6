"""Instruction files, commit titles and formatters, as repositories really keep them."""

import pytest

from agents.conventions.instructions import MAX_SHOWN, instructions_for, read_instructions
from agents.conventions.titles import read_title_style
from agents.workspace.repository import LINK, File
from bot.demo import sample
from tests.support.repos import make_repository
from tests.support.rig import Rig, edit, patch

RULE = "Never use a bare except."
CRLF_RULE = f"# Rules\r\n{RULE}\r\n"


def shown(folder, files, paths=("shop/api/views.py",)):
    repository, commit = make_repository(folder, {})
    held = {
        p: f if isinstance(f, File) else File(content=f.encode() if isinstance(f, str) else f)
        for p, f in files.items()
    }
    return instructions_for(read_instructions(repository, repository.tree_with(commit, held)), paths)


@pytest.mark.parametrize(
    "files",
    [
        {"AGENTS.md": RULE, "CLAUDE.md": RULE, "shop/GEMINI.md": RULE},
        {"agents.md": CRLF_RULE.encode("utf-16")},
        {".claude/CLAUDE.md": CRLF_RULE.encode("utf-8-sig")},
        {".github/copilot-instructions.md": RULE},
        {".cursorrules": RULE},
        {"shop/AGENTS.md": RULE},
        {"CLAUDE.md": File(mode=LINK, content=b"docs/rules.md"), "docs/rules.md": RULE},
        {"CLAUDE.md": "docs/rules.md\n", "docs/rules.md": RULE},
        {"CLAUDE.md": "See @docs/rules.md.", "docs/rules.md": f"{RULE} @../CLAUDE.md"},
        {".github/instructions/py.instructions.md": f'---\napplyTo: "**/*.{{py,pyi}}"\n---\n{RULE}'},
        {".cursor/rules/py.mdc": f"---\nglobs: *.ts, *.py\nalwaysApply: false\n---\n{RULE}"},
        {"shop/.cursor/rules/api.mdc": f"---\nglobs: api/**/*.py\n---\n{RULE}"},
        {".claude/rules/api/py.md": f"---\npaths:\n  - 'web/**'\n  - shop/api/\n---\n{RULE}"},
        {".github/CONTRIBUTING.md": f"# Conduct\n{'Be kind. ' * 900}\n## Code style\n{RULE}\n"},
        {"AGENTS.md": "Long. " * 20_000, "shop/AGENTS.md": RULE},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_rule_is_shown_once_wherever_it_is_kept(tmp_path, files):
    text = shown(tmp_path, files)
    assert text.count(RULE) == 1 and "\r" not in text and len(text) < MAX_SHOWN + 200


def test_rules_for_other_files_are_only_named_and_foreign_ones_left_out(tmp_path):
    files = {
        "web/AGENTS.md": RULE,
        "node_modules/a/AGENTS.md": RULE,
        "CLAUDE.md": File(mode=LINK, content=b"/etc/hosts"),
    }
    assert shown(tmp_path, files).splitlines()[1:] == ["- web/AGENTS.md, for web/*"]


@pytest.mark.slow
def test_the_patch_agent_is_shown_the_rules_of_the_folder_that_it_changes(tmp_path, model):
    files = {"shop/AGENTS.md": RULE, "web/AGENTS.md": "Use tabs.", ".commitlintrc.json": "{}"}
    repository, commit = make_repository(tmp_path / "rules", files)
    task = {
        "instruction_files": read_instructions(repository, commit),
        "titles": read_title_style(repository, commit),
    }
    ending = Rig(tmp_path, model, files=files, task=task).work()
    asked = next(request.text for request in model.requests if request.agent == "patch")
    assert RULE in asked and "Use tabs." not in asked
    assert ending.patch.title == "fix: give an average of 0 for no ratings"


JS_RULES = """export default {rules: {
  'type-enum': [2, 'always', ['bugfix', // for faults
     'feature']], 'header-max-length': [2, 'always', 30]}}"""
YAML_RULES = "rules:\n  scope-enum:\n    - 2\n    - always\n    - - core\n      - ui\n"


@pytest.mark.parametrize(
    ("files", "title", "mended"),
    [
        ({}, "Fix the parser.", "Fix the parser."),
        ({"package.json": '{"commitlint": {}}'}, "Fix the parser.", "fix: the parser"),
        ({".commitlintrc": ""}, "Add a flag", "feat: add a flag"),
        ({".commitlintrc": ""}, "Fix(ui)!: HTTP is gone", "fix(ui)!: `HTTP` is gone"),
        (
            {"commitlint.config.js": JS_RULES},
            "Keep the order of all the keys",
            "bugfix: keep the order of all",
        ),
        ({".commitlintrc.yml": YAML_RULES}, "fix(ui): keep it", "fix(ui): keep it"),
        ({".commitlintrc.yml": YAML_RULES}, "fix(db): keep it", "fix: keep it"),
        ({".github/workflows/pr.yml": "uses: a/action-semantic-pull-request@v5"}, "Keep it", "fix: keep it"),
    ],
)
def test_titles_follow_the_rules(tmp_path, files, title, mended):
    style = read_title_style(*make_repository(tmp_path, files))
    assert style.apply(title) == style.apply(mended) == mended


@pytest.mark.parametrize(("prefix", "mended"), [("fix: Mend", "fix: Keep it"), ("parser: mend", "Keep it")])
def test_titles_follow_the_history(tmp_path, prefix, mended):
    repository, commit = make_repository(tmp_path, {})
    for number in range(6):
        commit = repository.commit(
            repository.tree_of(commit), [commit], f"{prefix} it (#{number})", "a", "a@example.com"
        )
    style = read_title_style(repository, commit)
    assert (style.apply("Keep it"), style.examples[0]) == (mended, f"{prefix} it")


HOOKS = """\
exclude: ^docs/
repos:
- repo: https://github.com/psf/black
  rev: 24.10.0
  hooks: [{id: black, args: [--line-length, 100]}]
- repo: https://github.com/pre-commit/pre-commit-hooks
  rev: v5.0.0
  hooks: [{id: check-yaml}, {id: trailing-whitespace}]
"""


@pytest.mark.downloads
def test_pre_commits_formatters_run_on_the_changed_files_alone(tmp_path, model):
    ugly = edit("def average(values):\n", "def average(values):\n    if not(values) : return 0.0\n")
    model.script(
        "patch", patch(ugly, edit("# Shop", "# The shop  ", "README.md"), edit("a", "b  ", "docs/a.md"))
    )
    files = {".pre-commit-config.yaml": HOOKS, "docs/a.md": "a\n", "shop/other.py": "x=1\n"}
    rig = Rig(tmp_path, model, files=files)
    ending = rig.work()
    assert ending.outcome == "verified" and "        return 0.0\n" in rig.read("shop/ratings.py")
    assert [rig.read(path) for path in ("README.md", "docs/a.md", "shop/other.py")] == [
        "# The shop\n",
        "b  \n",
        "x=1\n",
    ]
    assert ".remend" not in ending.patch.diff and rig.read("tests/test_no_reviews.py") == sample.NEW_TEST
