"""Detects changes that make a failing check pass without fixing anything."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from agents.project.commands import script_of
from agents.project.manifests import is_lock_file, is_manifest
from agents.project.paths import is_test
from agents.project.shell import every_call
from agents.workspace.files import MAX_FILE_BYTES
from agents.workspace.repository import Repository
from merge.languages import language_for

_SUPPRESSION = re.compile(
    r"""(?x)
        \#\s*(?i: noqa | nosec | (?:type|pyright|ty|pyrefly):\s*ignore | mypy: | pylint:\s*(?:disable|skip)
                | (?:ruff|flake8):\s*(?:noqa|disable|ignore) | pragma:\s*no\ (?:cover|branch)
                | (?:fmt|isort):\s*(?:off|skip) | (?:shellcheck|yamllint)\ disable )
      | no_type_check | (?:es|ox|style|markdown)lint-disable | /\*\s*eslint\s | (?:prettier|biome)-ignore
      | @ts-(?:ignore|nocheck|expect-error) | (?:istanbul|[cv]8)\ ignore
      | //\s*(?:nolint|lint:ignore) | //go:build\ ignore | \#!?\[(?:allow|expect)\( | rustfmt::skip
      | @Suppress(?:FB)?(?:Warnings)?\b | NOPMD | NOSONAR | CHECKSTYLE:\s*OFF | spotless:off
      | NOLINT | cppcheck-suppress | clang-format\ off | nosemgrep | (?:lgtm|codeql)\s*\[
      | (?:rubocop|standard):\s*(?:disable|todo) | phpcs:(?:ignore|disable) | @phpstan-ignore
      | @psalm-suppress | SuppressMessage | ktlint-disable
      | pragma\s+(?:\w+\s+diagnostic\s+ignored|warning[\s(]+disable)"""
)
_PROSE = re.compile(r"(?i)\.(rst|txt|adoc)$|(^|/)change[^/]*\.md$")
_CHECK_SETTINGS = re.compile(
    r"""(?x) ^\.github/(?:workflows/|actions/|codeql/|remend\.ya?ml$) | ^\.(?:circleci|buildkite)/
      | (?:^|/)(?: \.?ruff\.toml | \.flake8 | \.?pylintrc | \.?mypy\.ini | pyrightconfig\.json | \.coveragerc
                 | \.isort\.cfg | \.bandit | \.pre-commit-config\.ya?ml | noxfile\.py | tox\.ini
                 | \.(?:eslint|prettier|stylelint|oxlint|markdownlint|yamllint|semgrep|shellcheck)[^/]*
                 | (?:eslint|prettier|stylelint)\.config\.\w+ | biome\.jsonc? | [jt]sconfig[^/]*\.json
                 | \.golangci\.\w+ | staticcheck\.conf | \.?(?:clippy|rustfmt)\.toml | \.clang-(?:tidy|format)
                 | [^/]*(?:checkstyle|pmd|spotbugs|ruleset|suppressions)[^/]*\.xml | sonar-project\.properties
                 | \.editorconfig | \.?codecov\.ya?ml | \.travis\.yml | Jenkinsfile
                 | \.rubocop[^/]*\.yml | \.?(?:phpstan|phpcs|psalm)[^/]*\.(?:neon|xml|dist) | detekt\.yml
                 | azure-pipelines\.ya?ml )$"""
)
# Files that hold dependencies too: only the sections on checks count.
_CHECK_SECTION = re.compile(
    r"""(?msx) ^\[+ (?:tool[.:]|workspace\.)?
        (?:ruff|mypy|pyright|ty|pylint|flake8|pycodestyle|black|isort|coverage|bandit|tox|lints)\b
        .*? (?=^\[+[\w"]|\Z)"""
)
_PACKAGE_KEYS = ("scripts", "eslintConfig", "eslintIgnore", "prettier", "xo", "standard", "c8", "nyc")
# Options that make a compiler or a build tool strict, with their values, in any file's syntax.
_STRICT = re.compile(
    r"""(?x) (?<![\w-]) (?: -W(?!no-|l,)\w[\w=+-]* | -Xlint[\w:,]* | --?pedantic[\w-]* | -[DF]\s?warnings )
      | (?<![\w./]) /W(?:[X1-4]|all)\b
      | (?i: \b(?: werror | warning_level | [\w-]*warnings?[-_]?as[-_]?errors? | fail_?on_?warnings? )\b
             (?:["'>\s=:(]+(?:true|false|on|off|yes|no|everything|\d)\b)? )
      | <goal>[\w-]+"""
)
_RUNS_A_CHECK = re.compile(r"add_test|\btest\s*\(|(?m:^\t.*(?:lint|test|check|ruff|mypy))")
_TURNED_OFF = re.compile(r"(?i)\b(?:false|off|no|0)$")
_LENIENT = re.compile(
    r"\s-w\b|-Wno-|-fpermissive|\|\|\s*(?:true|:|exit 0)|(?m:^\t@?-)|--exit-zero"
    r"|--(?:extend-)?(?:ignore|exclude)"
    r"|<(?:\w+\.)*skip\w*>|<failOn\w+>\s*false|<exclude>|[iI]gnoreFailures|testFailureIgnore|DISABLED|WILL_FAIL"
)
_CHECK_SCRIPT = re.compile(
    r"\.(ba)?sh$|(^|/)(scripts?|\.?ci|tools)/|(^|/)(run[-_]?)?(check|lint|verify)[^/]*$"
)


def silenced_checks(repository: Repository, baseline: str, tree: str, command: str = "") -> list[str]:
    """A sentence for each changed file that silences a check, by settings, suppressions or its script.

    `command` is the check's command, if that is known.
    """
    scripts = {script_of(call) for call in every_call(command)}
    found: list[str] = []
    for path in repository.changed_paths(baseline, tree):
        old, new = text_of(repository, baseline, path), text_of(repository, tree, path)
        found += _silenced(path, old, new)
        if old and path in scripts and _CHECK_SCRIPT.search(path):
            found.append(f"The patch changes {path}, which is the check itself.")
    return found


def removals(repository: Repository, baseline: str, tree: str, complaint: str) -> list[str]:
    """A sentence for each emptied or deleted file that `complaint` names, and each changed ignore file."""
    changed = repository.changed_paths(baseline, tree)
    found = [
        f"The patch removes {path}, which the check complained of."
        for path in changed
        if path in complaint and not text_of(repository, tree, path).strip()
    ]
    for path in changed:
        if posixpath.basename(path) in (".gitignore", ".ignore"):
            found.append(f"The patch changes {path}, which decides the files that linters read.")
    return found


def text_of(repository: Repository, tree: str, path: str) -> str:
    """A file's decoded text in a tree, with LF line ends and a size limit. Empty if it is missing."""
    file = repository.read(tree, path)
    return file.content[: 16 * MAX_FILE_BYTES].decode(errors="replace").replace("\r\n", "\n") if file else ""


def _silenced(path: str, old: str, new: str) -> Iterator[str]:
    """Yield a sentence if the edit changes check settings, relaxes the build or adds a suppression."""
    if _CHECK_SETTINGS.search(path) or _settings_in(path, old) != _settings_in(path, new):
        yield f"The patch changes how checks are run, in {path}."
    elif is_more_lenient(path, old, new):
        yield f"The patch makes the build more lenient, in {path}."
    elif not _PROSE.search(path) and _suppresses_more(old, new):
        yield f"The patch adds a suppression to {path}, which is not a fix."


def is_more_lenient(path: str, old: str, new: str) -> bool:
    """True if an edit drops a strict build option or a check's command, or adds a lenient option.

    Prose and tests are ignored. In source code and lock files, only dropped strict options count.
    """
    is_text = _PROSE.search(path) or path.endswith(".md")
    if not is_manifest(path) and (is_text or is_test(path)):
        return False
    if any(not _TURNED_OFF.search(option) for option in _strict_options(old) - _strict_options(new)):
        return True
    if is_lock_file(path) or (language_for(path) and not is_manifest(path)):
        return False
    return _grew(_LENIENT, old, new) or _grew(_RUNS_A_CHECK, new, old)


def _strict_options(text: str) -> Counter[str]:
    """Count the strict compiler and build options in the text, such as -Werror, outside comments."""
    code = re.sub(r"(?m)(?:^|\s)(?:#|//).*", "", text)
    return Counter(re.sub(r"\W+", " ", option) for option in _STRICT.findall(code))


def first_new_suppression(old: str, new: str) -> int | None:
    """The line number of the first added suppression comment. None if no more is suppressed."""
    if not _suppresses_more(old, new):
        return None
    known = set(old.splitlines())
    for number, line in enumerate(new.splitlines(), 1):
        if line not in known and _SUPPRESSION.search(line):
            return number
    return None


def _suppresses_more(old: str, new: str) -> bool:
    """True if the new text has more suppressions, or one that names an additional rule."""

    def rules(text: str) -> list[set[str]]:
        """The set of rules that each suppression in the text names."""
        found = []
        for line in text.splitlines():
            if match := _SUPPRESSION.search(line):
                found.append(set(re.findall(r"\w+", line[match.end() :])) or {"every rule"})
        return found

    before, after = rules(old), rules(new)
    return len(after) > len(before) or any(not any(named <= known for known in before) for named in after)


def _grew(pattern: re.Pattern[str], old: str, new: str) -> bool:
    """True if the pattern matches more often in `new` than in `old`."""
    return len(pattern.findall(new)) > len(pattern.findall(old))


def _settings_in(path: str, text: str) -> object:
    """The parts of a manifest that configure checks, in a comparable form. None for other files."""
    name = posixpath.basename(path)
    if name in ("pyproject.toml", "setup.cfg", "Cargo.toml"):
        return "".join(_CHECK_SECTION.findall(text)).split()
    if name == "package.json":
        try:
            package = json.loads(text.removeprefix("\ufeff") or "{}")
        except ValueError:
            package = None
        return {key: package.get(key) for key in _PACKAGE_KEYS} if isinstance(package, dict) else None
    return None
