"""Bun: a package manager for Node's package.json, and the test runner `bun test`.

A project may use either one alone. Whatever is not Bun's is left to the Node ecosystem's code.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache

from agents.environments.ecosystems import node
from agents.environments.ecosystems.base import (
    CandidateCommand,
    Ecosystem,
    InstallSteps,
    Project,
    RunnerFiles,
    SelectedTests,
    TestRunner,
    narrow_last_call,
)
from agents.environments.ecosystems.node import runners, scripts
from agents.environments.ecosystems.node.packages import NodePackages, manager_of
from agents.environments.tree_folder import Folder, ancestors
from agents.project.manifests import NODE, locks_of
from agents.project.paths import is_borrowed
from agents.project.shell import ShellCall
from agents.reports.tap import TapTest

MAX_MESSAGE_LINES = 40

_LOCKS = locks_of("bun")
_TEST = r"bun(?: -\S+)* test"
_TEST_FILES = r"[^/]*[._](test|spec)\.[cm]?[jt]sx?"
_ONE_TEST = "bun test ./FILE -t NAME"
# `bun NAME` runs a script of that name only if it is none of these.
_BUILT_IN = "test|build|install|i|ci|add|remove|update|link|pm|init|create|publish|patch|exec|audit|info"
_SAVE_LOCK = 'cp bun.lock "$TMPDIR/bun.lock"'
# Bun deletes a lock file that has no packages.
# It writes a mirror's addresses into any other. An empty address means whichever registry is configured.
_FORGET_MIRROR = r"""[ ! -f bun.lock ] || node -e '
const [old, text] = process.argv.slice(1).map((path) => fs.readFileSync(path, "utf8"));
const forget = (entry, host) => (old.includes(host) ? entry : `, "", {`);
fs.writeFileSync("bun.lock", text.replace(/, "(https?:\/\/[^\/"]+)[^"]*", \{/g, forget));
' "$TMPDIR/bun.lock" bun.lock"""

_RESULT = re.compile(r"\((pass|fail|skip|todo)\) (.*?)(?: \[[\d.]+m?s\])?$")
_FILE = re.compile(r"(\S.*\.[cm]?[jt]sx?):")
_RECAP = re.compile(r"\d+ tests? (skipped|todo|failed):")
_TOTAL = re.compile(r" *(\d+) (pass|fail)")


class BunPackages(NodePackages):
    """Installs Bun, and a package's dependencies with Bun or with its own package manager."""

    facts = replace(
        NodePackages.facts,
        example_setup="bun install",
        install_calls=rf"bun (ci|i|install)|{NodePackages.facts.install_calls}",
        env={**NodePackages.facts.env, "BUN_INSTALL_CACHE_DIR": "{prefix}/downloads/bun"},
    )

    def earliest_date(self, project: Project) -> date | None:
        """Always None, since Bun cannot resolve versions as of a date."""
        return None

    def steps(self, project: Project) -> InstallSteps:
        """Scripts that install Bun, then the dependencies with Bun or the project's other manager.

        Bun comes from npm, as pnpm and Yarn do, so that a project gets the version that it pins.
        """
        root = project.root
        pins = f"{root.data('package.json').get('packageManager')}\nbun@{root.text('.bun-version').strip()}"
        pinned = re.search(r"(?m)^bun@v?(\d+(?:\.\d+){0,2})", pins)
        version = pinned[1] if pinned else "1"
        tools = f'npm_config_allow_scripts=bun npm install --global --prefix "$PREFIX/node" bun@{version}'
        if _manager(project) != "bun":
            steps = super().steps(project)
            return replace(steps, tools=f"{tools}\n{steps.tools}".strip())
        # The old binary lock file cannot be checked for a mirror's addresses, so it is never rewritten.
        relocks = root.has("bun.lock")
        install = "bun install" if relocks else "bun install --no-save"
        lenient = f"{install} --ignore-scripts"
        available = f'node "$REMEND_PROBES/install_available.cjs" {lenient}'
        # If the registry lacks a version that the lock file names, the install goes on without the lock.
        lacks_version = f'[ -z "$REMEND_OFFLINE_INSTALL" ] && {lenient} 2>&1 | grep " - 404$"'
        unlocked = f"{lacks_version} && rm -f bun.lock bun.lockb && {available}"
        return InstallSteps(
            tools=f"{tools}\n{_SAVE_LOCK}" if relocks else tools,
            install=f"{install} || {available} || {{ {unlocked}; }}",
            relock=f"{install} || {available}",
            finish=_FORGET_MIRROR if relocks else "",
            source=", ".join(root.matching(f"{NODE.markers}|{_LOCKS}")),
        )


class BunTest(TestRunner):
    """Finds and narrows `bun test` commands, and reads their results from the console output."""

    files = RunnerFiles(settings=r"bunfig\.toml")

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield `bun test` if tests import `bun:test` with no test script, then the scripts' commands."""
        folder = project.folder
        if "test" not in scripts.scripts_of(folder) and _has_tests_for_bun(folder):
            yield CandidateCommand("bun test", "the test files", _ONE_TEST)
        for candidate in runners.tests(project, _manager(project), f"{_TEST}|{scripts.RUNNER}"):
            is_bun = re.search(rf"\b{_TEST}\b", candidate.command)
            yield replace(candidate, one_test=_ONE_TEST) if is_bun else candidate

    def checks(self, project: Project) -> Iterator[CandidateCommand]:
        """The package's lint, type and build commands, found as for a Node package."""
        return runners.checks(project, _manager(project))

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Limit a final `bun test` to the selected files. None if a Node test runner also runs."""
        if any(call.matches(scripts.RUNNER) for call in calls):
            return None  # the selected tests could be the other runner's
        return narrow_last_call(calls, selection, _narrow)

    def read_output(self, output: str) -> list[TapTest]:
        """Parse each test's result from the console output of `bun test`.

        Bun's JUnit report is written only at the end, and not by old versions. If the tests do not add up to
        Bun's own totals, none is returned, and the exit code decides.
        """
        if "bun test v" not in output:
            return []
        tests: list[TapTest] = []
        totals: Counter[str] = Counter()
        file, in_recap = "", False
        printed: list[str] = []  # since the last result
        for line in output.splitlines():
            if "bun test v" in line or _RECAP.fullmatch(line):
                file, in_recap = "", "bun test v" not in line
            elif total := _TOTAL.fullmatch(line):
                totals[total[2]] += int(total[1])
            elif in_recap:
                continue
            elif heading := _FILE.fullmatch(line):
                file, printed = heading[1], []
            elif file and (result := _RESULT.search(line)):
                tests.append(_result(file, result[1], result[2], printed))
                printed = []
            elif file and line.startswith("-----") and _is_load_error(printed):
                tests.append(TapTest((file,), "error", "\n".join(printed[-MAX_MESSAGE_LINES:]).strip()))
                printed = []
            else:
                printed.append(line)
        passed = sum(test.status == "passed" for test in tests)
        failed = any(test.status in ("failed", "error") for test in tests)
        adds_up = passed == totals["pass"] and (failed or not totals["fail"])
        return tests if adds_up or not totals else []  # a run that was stopped prints no totals


def _result(file: str, word: str, name: str, printed: list[str]) -> TapTest:
    """Convert a result line of `bun test` to a test. A failure's message is what was last printed."""
    if word == "fail":
        return TapTest((file, name), "failed", "\n".join(printed[-MAX_MESSAGE_LINES:]).strip())
    return TapTest((file, name), "passed" if word == "pass" else "skipped", "")


def _is_load_error(printed: list[str]) -> bool:
    """True if these lines of Bun's output report an error outside any test, such as a failed import.

    The heading must not be the last line, since a rule and the error's text follow it.
    """
    return "# Unhandled error between tests" in printed[:-1]


def _narrow(call: ShellCall, selection: SelectedTests) -> ShellCall | None:
    """Replace the filters of a `bun test` call with the selected files. None for any other call.

    Options stay, and so does a word after an option, which may be its value.
    """
    if not (call.matches(_TEST) and selection.all_named(runners.SCRIPT)):
        return None
    start = call.words.index("test") + 1
    kept = [
        word
        for previous, word in zip(call.words[start - 1 :], call.words[start:], strict=False)
        if word.startswith("-") or (previous.startswith("-") and "=" not in previous)
    ]
    return call.with_words([*call.words[:start], *(f"./{path}" for path in selection.files), *kept])


def _unwrap(call: ShellCall, top: Folder) -> Sequence[ShellCall] | None:
    """The calls that `bunx`, `bun run` or a Node wrapper makes. None if the call is not expanded.

    A call with `--bun`, `--filter` or `--workspaces` needs Bun itself, so it gives None.
    """
    if not call.matches("bunx?"):
        return scripts.unwrap(call, top)
    if any(re.fullmatch(r"-[bF]|--(bun|filter|workspaces)(=.*)?", word) for word in call.args):
        return None
    if call.matches("bunx|bun x"):
        return call.inner(1 if call.program == "bunx" else 2, "-p|--package")
    inner = call.at("".join(call.values("--cwd")[:1])).inner(options="--cwd")
    if not inner or inner[0].matches(_BUILT_IN):
        return None
    if inner[0].matches("run") and not (inner := inner[0].inner(options="--cwd")):
        return None
    [target] = inner
    if target.words[0] in scripts.scripts_of(top.at(target.folder)):
        return scripts.unwrap(target.with_words(["yarn", "run", *target.words]), top)
    return inner if target.matches(scripts.RUNNER) else None


def _has_tests_for_bun(folder: Folder) -> bool:
    """True if a test file of this package, and not of a package below it, imports `bun:test`."""
    packages = {posixpath.dirname(path) for path in folder.called(NODE.markers)} - {""}
    files = [path for path in folder.called(_TEST_FILES) if packages.isdisjoint(ancestors(path))]
    return any("bun:test" in text for text in folder.texts(files[:50]))


def _manager(project: Project) -> str:
    """The name of the package manager to install with: `bun`, unless another is pinned or locked."""
    root = project.root
    if pinned := _pinned_manager(root):
        return "bun" if pinned == "bun" else manager_of(project)[0]
    return "bun" if root.matching(_LOCKS) or not root.matching(NODE.locks) else manager_of(project)[0]


def _pinned_manager(root: Folder) -> str:
    """The name in the `packageManager` field of package.json, without its version, or ""."""
    return str(root.data("package.json").get("packageManager", "")).partition("@")[0]


def _is_project(marker: str, top: Folder) -> bool:
    """True if the package with this package.json uses Bun, or the nearest folder with a lock does."""
    folders = ancestors(posixpath.dirname(marker))
    locked = [folder for folder in folders if folder in _locked_folders(top)]
    return any(_uses_bun(top.at(folder)) for folder in [folders[0], *locked[:1]])


@lru_cache(maxsize=16)
def _locked_folders(top: Folder) -> set[str]:
    """The folders that hold a lock file of Bun, npm, pnpm or Yarn."""
    return {posixpath.dirname(path) for path in top.called(f"{_LOCKS}|{NODE.locks}")}


@lru_cache(maxsize=64)
def _uses_bun(root: Folder) -> bool:
    """True if Bun is the folder's package manager, or a `test` script in its workspace starts Bun.

    Bun is the manager if package.json pins it, or if nothing is pinned and the only lock file is Bun's.
    """
    pinned = _pinned_manager(root)
    is_locked = root.has("bun.lock") or root.has("bun.lockb")
    if pinned == "bun" or (is_locked and not pinned and not root.matching(NODE.locks)):
        return True
    is_workspace = "workspaces" in root.data("package.json") or root.has("pnpm-workspace.yaml")
    manifests = root.called(NODE.markers) if is_workspace else ["package.json"]
    packages = (root.at(posixpath.dirname(root.full(path))) for path in manifests if not is_borrowed(path))
    return any(re.search(r"(?<![\w:-])bunx? ", scripts.scripts_of(each).get("test", "")) for each in packages)


ECOSYSTEM = Ecosystem(
    name="Bun",
    programs=f"bunx?|{node.ECOSYSTEM.programs}",
    layout=replace(
        node.ECOSYSTEM.layout,
        manifests=NODE._replace(locks=f"{_LOCKS}|{NODE.locks}"),
        runs_without_manifest=False,
        is_project=_is_project,
    ),
    package_manager=BunPackages(),
    test_runner=BunTest(),
    unwrap=_unwrap,
)
