"""The commands that test and check a package, and how to narrow them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from shlex import quote

from agents.environments.command_builder import CommandBuilder
from agents.environments.ecosystems.base import (
    CandidateCommand,
    Project,
    SelectedTests,
    TestRunner,
    narrow_last_call,
)
from agents.environments.ecosystems.node import settings
from agents.environments.ecosystems.node.packages import manager_of
from agents.environments.ecosystems.node.scripts import (
    CHECK_NAME,
    RUNNER,
    is_check,
    script_names,
    scripts_of,
)
from agents.environments.tree_folder import Folder, strings, table
from agents.environments.workflows import flatten, is_wanted, shared_env, source_of
from agents.project.shell import Glob, ShellCall, chain_text, join_path
from agents.workspace.repository import Changes

SCRIPT = r"[^/]*\.[cm]?[jt]sx?"
_NODE_TESTS = r"(.*/)?(tests?/.*|[^/]*[._-]test|test(-[^/]*)?)\.[cm]?js"
_TEST_SCRIPTS = ("test", "test:unit", "unit", "test:node", "test-node", "test:ci", "tests")
_CHECK_SCRIPTS = (
    r"lint|types?|type-?check|check[:-]?types|tsc|(test|lint|check):types?|(format|lint|prettier):check"
)
_BUILD_SCRIPTS = ("compile", "build")
_SIDE_SCRIPT = r".*(e2e|browser|integration|bench|size|deno|bun|watch|fix|write|update).*"
# These would stop at the first failure, wait for changes, measure coverage or write snapshots.
_UNWANTED = (
    r"-[bu]|--(bail|watch(All)?|update(-?[sS]napshots?)?|(collect-?[cC]|c)overage(\.\S+)?|100|ui)(=.*)?"
)
_WITH_VALUE = (
    r"-[rRctgfsuip]|--(require|import|loader|experimental-loader|reporters?|config|timeout|slow|ui|grep|file|ignore"
    r"|exclude|extensions?|project|root|dir|env|environment|conditions|test-reporter(-destination)?|maxWorkers"
    r"|selectProjects|rootDir|retries|jobs|node-option|mode|pool|compilers|opts)"
)
_BY_TITLE = {"jest": "-t", "vitest": "-t", "mocha": "-g", "_mocha": "-g"}


class NodeTests(TestRunner):
    """Jest, Vitest, Mocha and the other runners that Node starts. A probe in NODE_OPTIONS reports on them."""

    files = settings.FILES

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """The package's candidate test commands, from its scripts, its CI or its installed runner."""
        return tests(project, manager_of(project)[0])

    def checks(self, project: Project) -> Iterator[CandidateCommand]:
        """The package's lint, type and build commands, from its scripts and its CI."""
        return checks(project, manager_of(project)[0])

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Limit a final call of a JavaScript test runner to the selected tests. None if there is none."""
        return narrow_last_call(calls, selection, _narrow)

    def attach(self, builder: CommandBuilder, projects: Sequence[Project], command: str) -> None:
        """Load Remend's probe and its node:test reporter through NODE_OPTIONS, and configure tap."""
        indirect = re.search(r"\b(npm|pnpm|yarn)\b", command)
        text = "\n".join(
            [command, *(project.folder.text("package.json") for project in projects if indirect)]
        )
        options = [f'--require "{builder.probes}/node_probe.cjs"']
        # Node wants as many destinations as reporters, and counts those on the command line too.
        if "--test-reporter-destination" not in text:
            options += [f'--test-reporter="{builder.probes}/node_reporter.cjs"']
            if "--test-reporter" not in text:
                options.append("--test-reporter=spec")
            options += ["--test-reporter-destination=stdout"] * 2
        builder.prepend("NODE_OPTIONS", " ".join(options), " ")
        # tap gives a whole file 30 s, which a busy machine overruns. The sandbox has a limit of its own.
        builder.env |= {"TAP_REPORTER": "tap", "TAP_TIMEOUT": "600"}

    def restore_settings(self, baseline: Folder, patched: Folder, path: str) -> Changes:
        """The change that restores the baseline's test and lint keys in a package.json or tsconfig."""
        return settings.restore(baseline, patched, path)


def tests(project: Project, manager: str, runner: str = RUNNER) -> Iterator[CandidateCommand]:
    """Yield a package's candidate test commands, with and without build steps, the most likely first.

    `runner` matches the calls that run tests.
    """
    folder = project.folder
    scripts = {name: text for name, text in scripts_of(folder).items() if "no test specified" not in text}
    in_folder = ((job, call) for job, call in project.calls(runner) if call.folder == folder.path)
    job, started = next(in_folder, (None, None))  # where CI first starts a runner
    chain: list[ShellCall] = []
    for name in ["test", *(script_names(started) if started else ()), *_TEST_SCRIPTS]:
        if name in scripts and (chain := _test_chain(_script_calls(project, name), folder, runner)):
            break
    if not chain and "test" in scripts:
        yield from _unknown_runner(project, manager)
        return
    chain = chain or _guess_runner(project)
    if not chain:
        return
    # The probe is attached through NODE_OPTIONS, so a command must not set that itself.
    env = {name: value for name, value in chain[-1].env.items() if name == "NODE_OPTIONS"}
    source = source_of(filter(None, [started, *chain])) or "package.json"
    plain = CandidateCommand(_command_text(chain), source, _one_test(chain[-1]), env)
    # Without services, a job's variables more often choose a special mode than make the tests work.
    in_ci = (
        replace(plain, env=shared_env([started]) | env, services=job.services) if job and started else plain
    )
    first = in_ci if in_ci.services else plain
    built = list(first.after(_build_commands(project, manager, chain)))
    # Building is slow, so it is a second try, unless tests would pass on output that is committed and stale.
    yield from [*built, first] if _tests_use_output(project) else [first, *built]
    yield from first.after(job.builds_before(started, folder) if job and started else ())
    yield from first.after(_workspace_builds(project, manager))
    yield from (in_ci, plain)


def checks(project: Project, manager: str) -> Iterator[CandidateCommand]:
    """Yield the package's lint, type and build commands, each through its own script if it has one.

    Commands that write files or watch are left out, and so is a build that tests or checks already run.
    """
    folder, scripts = project.folder, scripts_of(project.folder)
    seen = set()
    for call in _check_calls(project):
        names = script_names(call)
        writes = not {"--fix", "--write", "--watch"}.isdisjoint(call.words)
        if writes or _in_side_script(call) or call.words in seen or call.matches(RUNNER) or not call.exact:
            continue
        seen.add(call.words)
        name = next((name for name in names if re.fullmatch(CHECK_NAME, name) and name in scripts), None)
        if name:
            yield CandidateCommand(f"{manager} run {quote(name)}", source_of([call]))
        elif not call.matches("npm|pnpm|yarn"):
            yield CandidateCommand(_command_text([call]), source_of([call]))
    tested = {call.words for call in _script_calls(project, "test")}
    build = next((name for name in _BUILD_SCRIPTS if name in scripts), None)
    if build and any(call.words not in seen | tested for call in _script_calls(project, build)):
        yield CandidateCommand(f"{manager} run {build}", f"{folder.full('package.json')} ({build})")


def _check_calls(project: Project) -> list[ShellCall]:
    """The calls that may be checks: from the `test` script, then scripts such as `lint`, then CI."""
    folder = project.folder
    calls = [call for call in _script_calls(project, "test") if is_check(call, folder)]
    for name in scripts_of(folder):
        if re.fullmatch(_CHECK_SCRIPTS, name):
            calls += _script_calls(project, name)
    for job in project.jobs:
        for call in job.calls:
            if call.folder != folder.path or not is_check(call, folder):
                continue
            if script_names(call) or call.matches(r"tsc( -p \S+)?( --noEmit)?$|eslint"):
                calls.append(call)
    return calls


def _in_side_script(call: ShellCall) -> bool:
    """True if the call comes from a script for another purpose, such as `test:e2e` or `lint:fix`."""
    return any(re.fullmatch(_SIDE_SCRIPT, name) for name in script_names(call))


def _narrow(call: ShellCall, selection: SelectedTests) -> ShellCall | None:
    """Limit a JavaScript test runner's call to the selected files and titles. None for other calls."""
    if call.program == "npx" and (inner := call.inner()) and (narrowed := _narrow(inner[0], selection)):
        return call.with_words(["npx", *narrowed.words])
    if not (call.matches(RUNNER) and selection.all_named(SCRIPT)):
        return None
    given = [
        word
        for word in call.without("-.*", _WITH_VALUE).args
        if word not in ("run", "test") or _is_path(call, word)
    ]
    if call.program == "uvu":
        names = "|".join(re.escape(posixpath.basename(path)) for path in selection.files)
        kept = [word for word in call.words if word not in given[1:]]  # uvu takes a folder, then a pattern
        return call.with_words([*kept, names] if given else [*kept, ".", names])
    paths = [w for w in given if isinstance(w, Glob) or "*" in w or selection.folder.holds(w)]
    words = [word for word in call.words if word not in paths]
    files = [f"./{path}" for path in selection.files]
    if call.program in ("jest", "vitest"):  # to these an argument is a pattern, and a last option may take it
        files = [
            re.escape(path) if re.search(r"[][()+$]", path) and call.program == "jest" else path
            for path in files
        ]
        start = 2 if call.matches("vitest run") else 1
        return call.with_words([*words[:start], *files, *words[start:], *_title_options(call, selection)])
    return call.with_words([*words, *_title_options(call, selection), *files])


def _is_path(call: ShellCall, word: str) -> bool:
    """True if this argument of a test runner is a path, and not a subcommand as in `vitest run`."""
    return not call.matches("(vitest|tap) run|(react-scripts|craco) test") or call.args[0] != word


def _title_options(call: ShellCall, selection: SelectedTests) -> list[str]:
    """The runner's options that select the chosen tests by title. Empty if it cannot do so safely."""
    option = "--match" if call.program == "ava" else _BY_TITLE.get(call.program)
    named = selection.cases and all(" > " in case.id and case.status != "error" for case in selection.cases)
    if not (option and named) or call.values(option, "--grep", "-f"):
        return []
    titles = dict.fromkeys(re.sub(r" #\d+$", "", case.id.rpartition(" > ")[2]) for case in selection.cases)
    if call.program == "ava":  # its patterns have wildcards, and its tests no groups
        whole = (re.sub(r" #\d+$", "", case.id.partition(" > ")[2]) for case in selection.cases)
        return ["--match=" + re.sub(r"[\\!]", "*", title) for title in whole]
    return [
        option,
        "(" + "|".join(re.sub(r"[][\\^$.*+?(){}|/]", r"\\\g<0>", title) for title in titles) + ")",
    ]


def _script_calls(project: Project, script: str) -> list[ShellCall]:
    """The calls that a package.json script makes in the package's own folder, wrappers expanded."""
    folder = project.folder
    calls = flatten([ShellCall(("npm", "run", script), folder.path)], folder.at(""), project.ecosystem.unwrap)
    return [call for call in calls if call.folder == folder.path]


def _test_chain(calls: list[ShellCall], folder: Folder, runner: str) -> list[ShellCall]:
    """Of a script's calls, the test runners and the steps that prepare for them. Empty if no runner.

    Linters are left out, since a failing one would keep the tests from running. The runners lose options such
    as `--bail` and `--watch`. `runner` is the pattern that recognises them.
    """
    runners = [call for call in calls if call.matches(runner) and call.exact]
    runners = [call for call in runners if not _in_side_script(call)] or runners[:1]
    if not runners:
        return []
    own = script_names(runners[0])

    def prepares(call: ShellCall) -> bool:
        """True for a fully known call that is neither a linter nor part of another test script."""
        apart = [name for name in script_names(call) if name not in own and re.match("test[:-]", name)]
        return call.exact and not (is_check(call, folder) or any("build" not in name for name in apart))

    steps = filter(prepares, calls[: calls.index(runners[0])])
    return [*steps, *(_without_unwanted_options(call, folder) for call in runners)]


def _without_unwanted_options(call: ShellCall, folder: Folder) -> ShellCall:
    """A test runner's call without options that bail, watch, measure coverage or update snapshots.

    AVA also gets a longer timeout, and tap has its coverage turned off.
    """
    keeps = "(?!-u$)" if "mocha" in call.program else ""  # Mocha's `-u` names its interface
    call = call.without(f"{keeps}(?:{_UNWANTED})")
    if call.program == "ava" and not call.values("-T", "--timeout"):
        # It gives up after 10 s with no result, which a busy machine overruns while it loads the tests.
        return call.with_words([*call.words, "--timeout=2m"])
    if call.program == "tap":
        version = re.search(r"\d+", str(table(folder.data("package.json"), "devDependencies").get("tap")))
        old = version and int(version[0]) < 18
        off = ["--no-coverage"] if old else ["--disable-coverage", "--allow-empty-coverage"]
        return call.with_words([*call.words, *off])
    return call


def _command_text(calls: list[ShellCall]) -> str:
    """Join calls with `&&`, keeping only the variables that tests should get, less NODE_OPTIONS."""

    def env(call: ShellCall) -> dict[str, str]:
        return {k: v for k, v in call.env.items() if is_wanted(k, v) and k != "NODE_OPTIONS"}

    return chain_text(replace(call, env=env(call)) for call in calls)


def _guess_runner(project: Project) -> list[ShellCall]:
    """Guess the test runner's call for a package with no test script. Empty if there is no sign of one.

    A workspace's member gets none, since it is tested from the root.
    """
    if project.folder != project.root:
        return []
    installed = table(project.folder.data("package.json"), "devDependencies")
    runner = next((name for name in ("vitest", "jest", "mocha", "ava") if name in installed), None)
    if runner:
        return [ShellCall((runner,))]
    return [ShellCall(("node", "--test"))] if project.folder.matching(_NODE_TESTS) else []


def _unknown_runner(project: Project, manager: str) -> Iterator[CandidateCommand]:
    """Yield commands for a `test` script with an unknown runner: without its linters, then whole."""
    calls, one = _script_calls(project, "test"), f"{manager} run test -- FILE"
    rest = [call for call in calls if not is_check(call, project.folder)]
    if rest and rest != calls and all(call.exact for call in rest):
        yield CandidateCommand(_command_text(rest), source_of(rest), one, names_tests=False)
    if rest or not calls:
        yield CandidateCommand(f"{manager} run test", "package.json", one, names_tests=False)


def _one_test(runner: ShellCall) -> str:
    """An example command that runs one test with this runner, with the placeholders FILE and NAME."""
    selection = ("FILE", _BY_TITLE[runner.program], "NAME") if runner.program in _BY_TITLE else ("FILE",)
    given = runner.without("-.*", _WITH_VALUE).args
    words = [word for word in runner.words if word not in given or not _is_path(runner, word)]
    if runner.program == "node":
        return runner.with_words([*words, "--test-name-pattern=NAME", "FILE"]).text
    return runner.with_words(["npx", *words, *(["."] if runner.program == "uvu" else []), *selection]).text


def _build_commands(project: Project, manager: str, chain: list[ShellCall]) -> list[str]:
    """The commands that build the package's unbuilt workspace dependencies, and then the package.

    The package's own build is left out if the calls in `chain` already run it.
    """
    ordered: list[Project] = []

    def visit(each: Project, path: list[Project]) -> None:
        """Add a package to `ordered` after the packages that it needs. `path` guards against cycles."""
        if each not in ordered and each not in path:
            for needed in each.dependencies:
                if each == project or _is_needed_to_run(each, needed):
                    visit(needed, [*path, each])
            ordered.append(each)

    visit(project, [])
    commands = []
    for each in ordered:
        scripts = scripts_of(each.folder)
        name = next((name for name in (*_BUILD_SCRIPTS, "prepare") if name in scripts), None)
        if each == project and name and name not in {n for call in chain for n in script_names(call)}:
            commands.append(f"{manager} run {name}")
        elif each != project and name and _is_unbuilt(each.folder):
            commands.append(f"{_manager_in(each.folder, project, manager)} run {name}")
    return commands


def _workspace_builds(project: Project, manager: str) -> list[str]:
    """The build commands that CI runs at the workspace's root before testing, for use in a member.

    A member's tests may use another member that it does not declare. Empty for the root package itself.
    """
    root = project.root
    if project.folder == root:
        return []
    for job, call in project.calls(rf"{manager}( \S+)* test\S*"):
        if call.folder == root.path:
            builds = (build.partition(" ") for build in job.builds_before(call, root))
            at_root = _manager_in(root, project, manager)
            return [f"{at_root} {rest}" for program, _, rest in builds if program == manager]
    return []


def _manager_in(folder: Folder, project: Project, manager: str) -> str:
    """The start of a package manager command that runs in `folder` when called from the project's."""
    option = {"npm": "--prefix", "pnpm": "--dir"}.get(manager, "--cwd")
    return f"{manager} {option}={quote(posixpath.relpath(folder.path or '.', project.folder.path or '.'))}"


def _tests_use_output(project: Project) -> bool:
    """True if one of the package's first 50 test files imports from a `dist` or `build` folder."""
    texts = project.folder.texts(project.test_files[:50])
    return any(re.search(r"""(from |require\()['"][./]+/(dist|build)\b""", text) for text in texts)


def _is_needed_to_run(project: Project, other: Project) -> bool:
    """True if the package lists the other in `dependencies` or `peerDependencies`."""
    manifest = project.folder.data("package.json")
    names = table(manifest, "dependencies") | table(manifest, "peerDependencies")
    return other.folder.data("package.json").get("name") in names


def _is_unbuilt(folder: Folder) -> bool:
    """True if a file that package.json names in `main` or `exports` is missing from the tree."""
    manifest = folder.data("package.json")
    entries = [
        *strings(manifest.get("main")),
        *re.findall(r"'(\./[^'*]+\.[cm]?js)'", str(manifest.get("exports"))),
    ]
    return any(not (folder.holds(path) or folder.has(join_path("", f"{path}.js"))) for path in entries)
