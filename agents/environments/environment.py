"""A repository's tools, ready to run a command on any tree that grew from one baseline."""

import posixpath
import threading
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from agents.environments import advice, runners
from agents.environments.checkouts import Checkouts
from agents.environments.config import Recipe
from agents.environments.folder import Folder, within
from agents.environments.installs import Installer
from agents.environments.job import Job
from agents.environments.needs import Needs, Planner
from agents.environments.plans import digest
from agents.environments.results import Case, Problem, Result, Suite
from agents.sandbox import Sandbox, SandboxError
from agents.workspace.checkout import Checkout
from agents.workspace.eviction import evict, in_use, remove
from agents.workspace.git import GitError
from agents.workspace.repository import Repository

MAX_DESCRIBED = 6


class Environment:
    """Nothing is checked out or installed until a command needs it. Threads may share one."""

    def __init__(
        self,
        repository: Repository,
        baseline: str,
        recipe: Recipe,
        sandbox: Sandbox,
        cache_dir: Path,
        *,
        focus: Sequence[str] = (),
        shared_cache: bool = True,
        cancel: threading.Event | None = None,
    ) -> None:
        """`focus` is the paths that the work is likely about. Unless shared, the cache is only read."""
        self.repository = repository
        self.baseline = baseline
        self.recipe = recipe
        self.sandbox = sandbox
        self.cache_dir = cache_dir = cache_dir.resolve()
        self.focus = tuple(focus)
        self.shared_cache = shared_cache
        self._cancel = cancel
        self._top = Folder(repository, baseline)
        self._scratch = cache_dir / "scratch" / uuid.uuid4().hex
        pool = (cache_dir if shared_cache else self._scratch) / "checkouts"
        self._checkouts = Checkouts(repository, baseline, pool, self._scratch, sandbox.isolated)
        self._installer = Installer(
            sandbox, baseline, cache_dir / "installs", self._scratch, shared_cache, cancel
        )
        self._planner = Planner(self._top, recipe, sandbox, self._installer)
        self._stack = ExitStack()
        self._opening, self._running = threading.Lock(), threading.Lock()
        self._opened = False
        self._kept: Checkout | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._installer.close()
        self._stack.close()

    @cached_property
    def fingerprint(self) -> str:
        """Differs whenever the same tree could give other results."""
        recipe = self.recipe.model_dump(mode="json", include=set(Recipe.model_fields))
        return digest(recipe, self._planner.machine(self._planner.projects.all))

    def describe(self) -> str:
        """How tests are run here, for a model."""
        if self.sandbox.problem:
            return "No command can run here, since there is no sandbox."
        projects = self._planner.projects
        found = projects.around(self.focus) + [project for project in projects.all if project.has_tests]
        lines = []
        for project in list(dict.fromkeys(found or projects.all))[:MAX_DESCRIBED]:
            folder = project.folder.path
            where, go = (f"in {folder}/", f"cd {folder} && ") if folder else ("at the root", "")
            # Where the maintainers had to give the suite's command, a guess at one test's would mislead.
            one = (
                ""
                if self.recipe.command("test", folder)
                else f" One test: `{go}{project.example(self.focus)}`"
            )
            lines.append(f"{project.toolchain.name} {where}.{one}")
        lines += [f"Suite: `{suite.from_root}`" for suite in self.suites()[:MAX_DESCRIBED]]
        lines += [f"A patch must not break: `{check.from_root}`" for check in self.checks()]
        if variables := [name for held in self._planner.services(self.focus or [""]) for name in held.env]:
            lines.append(f"Services start empty with each command; see ${', $'.join(variables)}.")
        lines += [problem.summary for problem in self.problems()]
        lines.append(
            "Commands start at the repository's root, with its dependencies installed and no network. To add "
            "or move a dependency, edit the manifest: it is locked and installed before the next command."
        )
        return "\n".join(lines)

    def problems(self, paths: Sequence[str] = ()) -> list[Problem]:
        """What is known to be wrong before anything has run."""
        if self.sandbox.problem:
            return [Problem(kind="sandbox", summary=self.sandbox.problem)]
        missing = self._planner.missing(self._planner.projects.around(paths or self.focus or [""]))
        return [*missing, *([] if self.suites(paths) else [advice.no_tests()]), *self._lacking]

    def suites(self, paths: Sequence[str] = ()) -> list[Suite]:
        """The suites that bear on these paths, as the baseline has them."""
        projects, found = self._planner.projects, []
        for path in paths or self.focus or ["", *self.recipe.paths, *(p.folder.path for p in projects.all)]:
            if given := self.recipe.command("test", path):
                found.append(Suite(folder=given[0], command=given[1]))
            else:
                found += [Suite(folder=p.folder.path, command=p.steps.test) for p in projects.nearest(path)]
        return [suite for suite in dict.fromkeys(found) if suite.command]

    def checks(self, paths: Sequence[str] = ()) -> list[Suite]:
        given = (
            self.recipe.command("check", path) for path in paths or self.focus or ["", *self.recipe.paths]
        )
        return [
            Suite(folder=folder, command=command) for folder, command in dict.fromkeys(filter(None, given))
        ]

    def is_runner_config(self, path: str) -> bool:
        return runners.is_runner_config(path)

    def with_baseline_runner(self, tree: str) -> str:
        """`tree` with the baseline's runner configuration. Build files and dependencies stay as they are."""
        return self.repository.tree_with(tree, runners.restorations(self._top, Folder(self.repository, tree)))

    def relock(self, tree: str) -> str:
        """`tree` with lock files to match its manifests. If they cannot be made, tests on it will say why."""
        changed = self.repository.changed_paths(self.baseline, tree)
        if self.sandbox.problem or not (stale := self._planner.projects.reading(changed)):
            return tree
        self._open()
        try:
            return self._planner.prepare(Needs(projects=tuple(stale), places=tuple(changed)), tree).relocked
        except (SandboxError, GitError, OSError):
            return tree

    def run(self, tree: str, command: str, *, seconds: float | None = None) -> Result:
        """Run a command on the kept checkout. The result's tree has what it did to the files."""
        with self._running:
            return self._execute(tree, command, seconds, kept=True)

    def test(
        self, tree: str, command: str, *, seconds: float | None = None, whole_output: bool = False
    ) -> Result:
        """Run a command on a fresh checkout, with results test by test if its runner is a known one."""
        return self._execute(tree, command, seconds, whole_output=whole_output)

    def run_suite(
        self,
        tree: str,
        suite: Suite,
        *,
        files: Sequence[str] = (),
        cases: Sequence[Case] = (),
        seconds: float | None = None,
    ) -> Result:
        """Run a suite or a check on a fresh checkout. Narrowed, it may run more, but never less."""
        paths = [*files, *(case.file or "" for case in cases)]
        top = Folder(self.repository, tree)
        present = [path for path in dict.fromkeys(paths) if top.has(path) and within(path, suite.folder)]
        names = [posixpath.relpath(path, suite.folder or ".") for path in present if all(paths)]
        narrow = Suite(folder=suite.folder, command=runners.narrowed(suite.command, names))
        result = self._execute(tree, narrow.from_root, seconds, suite=suite)
        if paths or not self._casts_doubt(suite, result):
            return result
        return result.model_copy(
            update={"problems": (*result.problems, advice.doubtful_guess(suite, result))}
        )

    def _casts_doubt(self, suite: Suite, result: Result) -> bool:
        """Whether this is a guessed command that got nowhere with tests that the baseline has."""
        if (
            not result.exit_code
            or result.limit
            or any(case.status == "passed" for case in result.cases or ())
        ):
            return False
        projects = self._planner.projects.all
        guesses = [Suite(folder=p.folder.path, command=p.steps.test) for p in projects if p.has_tests]
        guessed = suite in guesses and not self.recipe.command("test", suite.folder)
        return guessed and result.tree == self.repository.tree_of(self.baseline)

    @cached_property
    def _lacking(self) -> list[Problem]:
        return list(advice.lacking(self._top))

    def _open(self) -> None:
        with self._opening:
            if not self._opened:
                # Takes this folder away at the end, with any that a worker left behind when it died.
                self._stack.callback(evict, self._scratch.parent, -1)
                self._stack.enter_context(in_use(self._scratch))
                self._scratch.mkdir(parents=True, exist_ok=True)
                self._opened = True

    def _execute(
        self,
        tree: str,
        command: str,
        seconds: float | None,
        *,
        kept: bool = False,
        suite: Suite | None = None,
        whole_output: bool = False,
    ) -> Result:
        try:
            if self.sandbox.problem:
                raise SandboxError(self.sandbox.problem)
            self._open()
            planner = self._planner
            needs = planner.for_suite(suite) if suite else planner.for_command(command, tree, self.focus)
            prepared = planner.prepare(needs, tree)
            with ExitStack() as stack:
                scratch = self._scratch / uuid.uuid4().hex
                stack.callback(remove, scratch)
                if kept:
                    checkout = self._move_kept(prepared.relocked)
                else:
                    checkout = stack.enter_context(self._checkouts.lend(tree))
                job = Job(self.sandbox, checkout, scratch, prepared, self._cancel)
                result = job.run(command, seconds) if kept else job.test(command, seconds, whole_output)
            return result.model_copy(update={"problems": (*result.problems, *self._lacking)})
        except SandboxError as error:
            problem = Problem(kind="sandbox", summary=str(error))
        except (GitError, OSError) as error:
            problem = Problem(
                kind="checkout", summary="The files could not be written out or read back.", error=str(error)
            )
        output = f"{problem.summary}\n{problem.error}".strip()
        return Result(command=command, exit_code=None, output=output, tree=tree, problems=(problem,))

    def _move_kept(self, tree: str) -> Checkout:
        """Its one commit is the baseline, so that `git diff` there shows the patch."""
        self._kept = self._kept or self._stack.enter_context(self._checkouts.lend(self.baseline))
        self._kept.move_to(tree)
        return self._kept
