"""The commands that test and check a Python project, and how to narrow them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from shlex import quote

from agents.environments.command_builder import CommandBuilder
from agents.environments.ecosystems.base import (
    CandidateCommand,
    Project,
    RunnerFiles,
    SelectedTests,
    TestRunner,
    narrow_last_call,
)
from agents.environments.ecosystems.sections import restore_sections
from agents.environments.tree_folder import Folder, named
from agents.environments.workflows import WorkflowTask, flatten, shared_env, source_of
from agents.project.shell import ShellCall, chain_text, join_path
from agents.workspace.repository import Changes

TEST_FILES = r"(test_[^/]*|[^/]*_tests?|tests)\.py"
PYTEST = "python -m pytest"
ADD_PYTEST = "uv pip install -q pytest"
LINTERS = r"mypy|flake8|pylint|ruff check|ruff format( \S+)* --(check|diff)|(black|isort)( \S+)* --check\S*"

_PYTHON = r"python[\d.]*(?: -[bBuOW]\S*)*"
_SCRIPT = r"\S*(?:manage\.py test|run_?tests?\.py)"
_UNITTEST = rf"{_PYTHON} -m (?:unittest|django test)|django-admin test|(?:{_PYTHON} )?{_SCRIPT}"
RUNNER = rf"py\.?test|{_UNITTEST}"

# What a maintainer types where no workflow says.
_USUAL = ("tox", "nox", "hatch run test:test", "hatch run test", "pdm run test", "make test", "just test")
# pytest's options that choose tests or say how to load them. The others report, measure or parallelise.
_KEPT = r"-[mkcpo]|--(ignore(-glob)?|deselect|doctest-glob|import-mode|ds|dc|rootdir|asyncio-mode)"
_WITH_VALUE = rf"{_KEPT}|-[nWr]|--(cov[\w-]*|junit-?xml|basetemp|durations|timeout|tb|color|maxfail|dist)"

TOOLS = "pytest|ruff|mypy|flake8|black|isort|pyright|pylint"


class PythonTests(TestRunner):
    """pytest, unittest and Django's runner. The probe that reports for them lies in the virtualenv."""

    files = RunnerFiles(
        settings=r"conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize\.py"
        r"|\.?ruff\.toml|\.?mypy\.ini|\.flake8|\.isort\.cfg|\.?pylintrc|pyrightconfig\.json",
        mixed_settings=r"pyproject\.toml|setup\.cfg|tox\.ini",
        tests=TEST_FILES,
    )

    def tests(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield the test command that CI or a task runner uses, then guesses from the project's files."""
        folder = project.folder
        if task := find_test_task(project):
            calls = [call for call in task.calls if _runs_tests(call, folder)]
            pytests = [call for call in calls if call.matches(r"py\.?test")]
            command = _pytest_command(pytests, folder) if pytests else _unittest_command(calls[0])
            command = command or next(_guesses(project))[0]
            found = CandidateCommand(
                command, source_of(calls[:1]), _one_test(command), shared_env(calls[:1]), task.services
            )
            yield from found.after(task.builds_before(calls[0], folder))
            yield found
        for command, source in _guesses(project):
            yield CandidateCommand(command, source, _one_test(command))

    def checks(self, project: Project) -> Iterator[CandidateCommand]:
        """Yield the first call of each Python linter that CI runs in this project, without `--fix`.

        Calls with an unknown argument or with `--exit-zero` are skipped.
        """
        seen = set()
        for _, call in project.calls(LINTERS):
            kind = call.words[:2] if call.program == "ruff" else call.program
            if (
                call.exact
                and call.folder == project.folder.path
                and kind not in seen
                and "--exit-zero" not in call.words
            ):
                seen.add(kind)
                plain = call.with_words([call.program, *call.args]).without(
                    "--fix|--install-types|--non-interactive"
                )
                yield CandidateCommand(plain.text, source_of([call]))

    def narrow(self, calls: Sequence[ShellCall], selection: SelectedTests) -> Sequence[ShellCall] | None:
        """Limit a final pytest, unittest or Django call to the selected tests. None if there is none."""
        return narrow_last_call(calls, selection, _narrow)

    def install_script(self, command: str) -> str:
        """A command that installs pytest if `command` mentions it, or else ""."""
        return ADD_PYTEST if "pytest" in command else ""

    def restore_settings(self, baseline: Folder, patched: Folder, path: str) -> Changes:
        """The change that restores the pytest and linter sections of a file such as pyproject.toml."""
        if not named(self.files.mixed_settings, path):
            return {}
        return restore_sections(baseline, patched, path, [f"tool.{tool}" for tool in TOOLS.split("|")])

    def attach(self, builder: CommandBuilder, projects: Sequence[Project], command: str) -> None:
        """Let the command write bytecode, so that tests which start Python need not compile again.

        On a fresh checkout no bytecode goes stale. The reporting probe is already in the virtualenv.
        """
        builder.env.pop("PYTHONDONTWRITEBYTECODE", None)


def find_test_task(project: Project) -> WorkflowTask | None:
    """The first CI job, or else a usual task such as `tox` or `make test`, that runs the project's tests."""
    folder = project.folder
    usual = (ShellCall(tuple(line.split()), folder.path) for line in _USUAL)
    tasks = (WorkflowTask(tuple(flatten([call], folder.at(""), project.ecosystem.unwrap))) for call in usual)
    for group in (project.jobs, tasks):
        for task in group:
            if any(call.via and _runs_tests(call, folder) for call in task.calls):
                return task
    return None


def _narrow(call: ShellCall, selection: SelectedTests) -> ShellCall | None:
    """Limit a pytest, unittest or Django call to the selected files and tests. None for other calls."""
    if not selection.all_named(r"[^/]*\.py"):
        return None
    tests = _test_functions(selection)
    if call.matches(_UNITTEST):  # each script takes other arguments, so the probe does the choosing
        wanted = list(tests) or [selection.folder.full(path) for path in selection.files]
        return replace(call, env={**call.env, "REMEND_ONLY": ",".join(wanted)})
    if not call.matches(r"((uv|poetry|pdm) run )?(python[\d.]* -m )?py\.?test"):
        return None
    start = next(at for at, word in enumerate(call.words) if re.search(r"py\.?test$", word)) + 1
    paths = _path_arguments(call.with_words(call.words[start - 1 :]), selection.folder)
    options = [word for word in call.words[start:] if word not in paths]
    files = [f"./{path}" if path[0] == "-" else path for path in selection.files]
    functions = dict.fromkeys(tests.values())
    keyword = ["-k", " or ".join(functions)] if functions and not call.values("-k") else []
    return call.with_words([*call.words[:start], *files, *keyword, *options])


def _test_functions(selection: SelectedTests) -> dict[str, str]:
    """Each selected test's function name, by its id without parameters. Empty if one has no such name."""
    functions = {}
    for case in selection.cases:
        found = re.fullmatch(r"(.*?::(\w+))(\[.*\])?", case.id, re.DOTALL)
        if not found:
            return {}
        functions[found[1]] = found[2]
    return functions


def _runs_tests(call: ShellCall, folder: Folder) -> bool:
    """True if the call starts a Python test runner in this folder, and any script that it names exists."""
    script = next((word for word in call.words if re.search(r"(manage|run_?tests?)\.py$", word)), None)
    if call.folder != folder.path or not call.matches(RUNNER):
        return False
    return call.matches(r"py\.?test") or not script or folder.has(join_path("", script))


def _path_arguments(call: ShellCall, folder: Folder) -> list[str]:
    """The arguments of a pytest call that name existing files, folders or tests in them."""
    words = call.without("-.*", _WITH_VALUE).args
    return [word for word in words if word and folder.holds(word.partition("::")[0])]


def _pytest_command(calls: list[ShellCall], folder: Folder) -> str:
    """One command for the tests that a job's pytest calls run, or for all tests if that is unknown."""
    if not all(map(_selects_known_tests, calls)):
        return PYTEST + _no_coverage(folder)
    first, kept = calls[0], []
    for word, following in zip(first.args, [*first.args[1:], ""], strict=False):
        if re.fullmatch(_KEPT, word) and following:
            kept += [word, following]
        elif re.fullmatch(rf"({_KEPT})=.*|--doctest-modules", word):
            kept.append(word)
    paths = [[path for path in _path_arguments(call, folder) if path != "."] for call in calls]
    given = dict.fromkeys(path for each in paths for path in each) if all(paths) else {}
    words = [*PYTEST.split(), *given, *(kept if len(calls) == 1 else [])]
    return first.with_words(words).text + _no_coverage(folder)


def _selects_known_tests(call: ShellCall) -> bool:
    """True if every word of a pytest call that could select tests has a known value.

    An unknown report path or number of workers does not matter.
    """
    not_kept = f"(?!(?:{_KEPT})(?:=|$))"
    return call.without(f"{not_kept}--.*|-[nWr].+", f"{not_kept}(?:{_WITH_VALUE})").exact


def _no_coverage(folder: Folder) -> str:
    """` --no-cov` if the project's pytest settings turn coverage on, or else "".

    Measuring is slow, and a threshold would fail every narrowed run.
    """
    return " --no-cov" if re.search(r"(?m)^[^#\n]*--cov\b", pytest_options(folder)) else ""


def pytest_options(folder: Folder) -> str:
    """The text of the `addopts` settings in the folder's pytest configuration files."""
    texts = folder.texts(["pytest.ini", ".pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"])
    return "\n".join(re.findall(r"(?m)^addopts *=.*(?:\n(?:[ \t#].*)?)*", "\n[]\n".join(texts)))


def _unittest_command(call: ShellCall) -> str:
    """A unittest or Django call as a command, or "" if one of its words is unknown.

    `--failfast`, `--testrunner` and `--parallel` are dropped: they would hide tests from Remend's probe.
    """
    call = call.without("-f|--failfast", "--testrunner|--parallel")
    if not call.exact:
        return ""
    words = call.args if call.program.startswith("python") else call.words
    start = () if call.program == "django-admin" else ("python",)
    return chain_text([ShellCall((*start, *(word.removeprefix("./") for word in words)))])


def _one_test(command: str) -> str:
    """An example command that runs one test with the same runner as this test command."""
    if command.startswith(PYTEST):
        return f"{PYTEST} FILE::test_name"
    if "-m unittest" in command:
        return "python -m unittest FILE -k test_name"
    return f"{command} package.tests.SomeTests.test_name"


def _guesses(project: Project) -> Iterator[tuple[str, str]]:
    """Yield test commands guessed from a Python project's files, each with what suggests it.

    They are a `runtests.py` script, Django's runner, unittest, or pytest. pytest runs unittest's tests too,
    so it is the guess unless the project can do without installing it.
    """
    folder = project.folder
    settings = folder.matching(r"conftest\.py|[^/]*\.(toml|ini|cfg|txt)|requirements/.*")
    if "pytest" not in "".join(folder.texts(settings)):
        yield from ((f"python {name}", name) for name in folder.matching(r"run_?tests\.py"))
        if folder.has("manage.py"):
            yield "python manage.py test", "manage.py"
            return
    files = folder.called(TEST_FILES)
    bare = not project.root.matching(r"pyproject\.toml|setup\.py|([\w-]+/)?[\w.-]*requirements.*\.txt")
    if bare and files and not folder.called(r"(conftest\.py|pytest\.ini|[^/]*_tests?\.py)"):
        homes = {posixpath.dirname(path) for path in files}
        packaged = all(not home or folder.has(f"{home}/__init__.py") for home in homes)
        if (packaged or len(homes) == 1) and all(map(_is_unittest, folder.texts(files))):
            discover = "" if packaged else f" discover -s {quote(homes.pop())}"
            yield f"python -m unittest{discover}", "the test files"
            return
    usual = not files or folder.called(r"(test_[^/]*|[^/]*_test)\.py")
    yield PYTEST + ("" if usual else " -o 'python_files=*tests.py'") + _no_coverage(folder), "the test files"


def _is_unittest(source: str) -> bool:
    """True if a test module uses `TestCase`, and has no mention of pytest and no top-level test."""
    return "TestCase" in source and not re.search(r"(?m)\bpytest\b|^(async )?def test", source)
