"""A repository's tools, ready to run a command on any tree that grew from one baseline."""

import posixpath
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Self

from agents.environments import advice
from agents.environments.background import BaselineRun, Closing
from agents.environments.cache import digest, write_atomically
from agents.environments.config import RepoConfig
from agents.environments.discovery import runners
from agents.environments.discovery.command_files import CommandFiles
from agents.environments.discovery.projects import Projects
from agents.environments.discovery.ranking import Suites
from agents.environments.ecosystems import ECOSYSTEMS, Selection
from agents.environments.execution.builds import Builds
from agents.environments.execution.checkouts import Checkouts
from agents.environments.execution.command_run import Job
from agents.environments.execution.result_cache import cached_result
from agents.environments.explanation import Explanation, explain
from agents.environments.folder import Folder, identify, within
from agents.environments.install.install_cache import Installer
from agents.environments.install.planner import Planner
from agents.environments.install.provisioning import Channel, Toolchains
from agents.environments.results import Case, Problem, Result, Suite
from agents.environments.workflows import Workflows
from agents.sandbox import Sandbox, SandboxError
from agents.workspace.checkout import Checkout
from agents.workspace.eviction import evict, in_use, remove
from agents.workspace.git import GitError
from agents.workspace.repository import Repository
from agents.workspace.submodules import Fetch, fetch_submodules, on_disk

MAX_DESCRIBED = 6
MAX_NARROWED_COMMAND = 30_000  # characters; Linux allows 128 KB for one argument
RESULTS_FORMAT = 3


class Environment:
    """Nothing is checked out or installed until a command needs it. Threads may share one."""

    def __init__(
        self,
        repository: Repository,
        baseline: str,
        config: RepoConfig,
        sandbox: Sandbox,
        cache_dir: Path,
        *,
        focus: Sequence[str] = (),
        shared_cache: bool = True,
        channel: Channel | None = None,
        fetch: Fetch | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        """`focus` is the paths that the work is likely about. Unless shared, the cache is only read.

        Toolchains come from `channel`, and submodules through `fetch`.
        """
        self.repository = repository
        self.baseline = baseline
        self.config = config
        self.sandbox = sandbox
        self.cache_dir = cache_dir = cache_dir.resolve()
        self.focus = tuple(focus)
        self.shared_cache = shared_cache
        self._channel = channel
        self._cancel = cancel = Closing(cancel)
        self._fetch = cache(fetch) if fetch else None
        self._top = Folder(repository, baseline)
        self._trusted = Folder(repository, config.commit or baseline)
        self._sandbox_key = cache(sandbox.fingerprint)
        self._memory = cache_dir / "choices" / digest(str(repository.path.absolute()))
        self._scratch = cache_dir / "scratch" / uuid.uuid4().hex
        pool = (cache_dir if shared_cache else self._scratch) / "checkouts"
        self._checkouts = Checkouts(repository, baseline, pool, self._scratch, sandbox.isolated)
        self._installer = Installer(
            sandbox, self._sandbox_key, baseline, cache_dir / "installs", self._scratch, shared_cache, cancel
        )
        self._toolchains = Toolchains(sandbox, channel, cancel)
        self._stack = ExitStack()
        self._opening, self._running = threading.Lock(), threading.Lock()
        self._opened = False
        self._results: dict[str, Result] = {}
        self._observed: dict[str, Result] = {}
        self._kept: Checkout | None = None
        self._under_way: dict[str, threading.Lock] = {}
        self.baseline_run: BaselineRun | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.baseline_run:
            self._cancel.set()
            self.baseline_run.wait()
        self._installer.close()
        self._toolchains.close()
        self._stack.close()

    def with_config(self, config: RepoConfig, focus: Sequence[str] = ()) -> "Environment":
        """Another environment for the same baseline, which its caller must close."""
        return Environment(
            self.repository,
            self.baseline,
            config,
            self.sandbox,
            self.cache_dir,
            focus=focus or self.focus,
            shared_cache=self.shared_cache,
            channel=self._channel,
            fetch=self._fetch,
            cancel=self._cancel,
        )

    @cached_property
    def fingerprint(self) -> str:
        """Differs whenever the same tree could give other results."""
        config = self.config.model_dump(mode="json", include=set(RepoConfig.model_fields))
        machine = self._toolchains.fingerprint(
            tool for p in self._projects.all for tool in p.package_manager.facts.tools
        )
        workflows = identify(self._trusted, self._trusted.matching(r"\.github/.*"))
        sandbox = self._sandbox_key(), repr(self.sandbox.options.limits)
        # What ran for a fork is filed apart, so that no other run ever relies on it.
        files = self.baseline, self._on_disk(self.baseline)
        return digest(files, config, workflows, machine, sandbox, self.shared_cache)

    def start_baseline(self) -> BaselineRun:
        """Install, and run the baseline's suites, in a thread that ends when this environment closes."""
        self.baseline_run = self.baseline_run or BaselineRun(self)
        return self.baseline_run

    def install(self, suite: Suite) -> None:
        """If that fails, the suite's next run says why."""
        with suppress(SandboxError, GitError, OSError):
            self._open()
            self._on_disk(self.baseline)
            self._planner.prepare(self._planner.for_suite(suite), self.repository.tree_of(self.baseline))

    def describe(self) -> str:
        """How tests are run here, for a model."""
        if self.sandbox.problem:
            return "No command can run here, since there is no sandbox."
        projects = self._projects
        found = projects.around(self.focus) + [project for project in projects.all if project.has_tests]
        lines = []
        for project in list(dict.fromkeys(found or projects.all))[:MAX_DESCRIBED]:
            folder = project.folder.path
            where, go = (f"in {folder}/", f"cd {folder} && ") if folder else ("at the root", "")
            # Where the maintainers had to give the suite's command, a guess at one test's would mislead.
            used = self._suites.in_use(project)
            one = f" One test: `{go}{project.example(used, self.focus)}`" if used else ""
            lines.append(f"{project.ecosystem.name} {where}.{one}")
        lines += [f"Suite: `{suite.from_root}`" for suite in self.suites()[:MAX_DESCRIBED]]
        lines += [f"A patch must not break: `{check.from_root}`" for check in self.checks()[:MAX_DESCRIBED]]
        needs = self._planner.for_projects(projects.around(self.focus or [""]), self.focus or [""])
        if variables := [name for held in self._planner.services(needs) for name in held.env]:
            lines.append(f"Services start empty with each command; see ${', $'.join(variables)}.")
        lines += [problem.summary for problem in self.problems()]
        lines.append(
            "Commands start at the root, with dependencies installed, no network and an empty /tmp. "
            "To add or move a dependency, edit the manifest."
        )
        return "\n".join(lines)

    def problems(self, paths: Sequence[str] = ()) -> list[Problem]:
        """What is known to be wrong before anything has run."""
        if self.sandbox.problem:
            return [Problem(kind="sandbox", summary=self.sandbox.problem)]
        missing = self._planner.missing(self._projects.around(paths or self.focus or [""]))
        return [*missing, *([] if self.suites(paths) else [advice.no_tests()]), *self._lacking]

    def suites(self, paths: Sequence[str] = ()) -> list[Suite]:
        """The suites of the projects that these paths are in, as the baseline has them. Nothing runs."""
        if paths := paths or self.focus:
            return self._suites.tests(paths)
        places = ["", *self.config.paths, *(project.folder.path for project in self._projects.all)]
        return list(dict.fromkeys(suite for place in places for suite in self._suites.tests([place])))

    def dependent_suites(self, paths: Sequence[str]) -> list[Suite]:
        """The suites of the other projects, in the repository, that use what these paths change."""
        return self._suites.dependents(paths)

    def checks(self, paths: Sequence[str] = ()) -> list[Suite]:
        return self._suites.checks(paths or self.focus or ["", *self.config.paths])

    def settle(self, suite: Suite, observed: bool = False) -> Suite:
        """The suite, or the next of its project's candidates if it does not work on the baseline.

        If `observed`, only this environment's own runs decide: no stored result, and no earlier choice.
        """
        run = self.observe_suite if observed else self.run_suite_once
        return self._suites.settle(suite, lambda each: run(self.baseline, each), afresh=observed)

    def alternatives(self, suite: Suite) -> list[Suite]:
        return self._suites.alternatives(suite)

    def expects_tests(self, suite: Suite) -> bool:
        option = self._suites.option_of(suite)
        return not option or option.project.has_tests

    def is_known_to_run(self, suite: Suite) -> bool:
        return self._marker(suite).exists()

    def runs_tests(self, suite: Suite) -> bool:
        """Whether the suite, or a later candidate, gets a test to run. A yes is remembered."""
        if not self.is_known_to_run(suite):
            result = self.run_suite_once(self.baseline, suite := self.settle(suite))
            if not (result.ran_tests or (result.failed and not result.blocked)):
                return False
            if self.shared_cache:
                write_atomically(self._marker(suite), b"")
        return True

    def explain(self, suite: Suite) -> Explanation:
        checks = [check for check in self.checks([suite.folder]) if check.folder == suite.folder]
        return explain(suite, self._planner, checks, self.config)

    def run_suite_once(self, tree: str, suite: Suite, files: Sequence[str] = ()) -> Result:
        """As `run_suite`, unless the result is known."""
        tree = self.repository.tree_of(tree)
        key = [tree, suite.model_dump(), list(files)]
        return self._once(key, lambda: self.observe_suite(tree, suite, files))

    def observe_suite(self, tree: str, suite: Suite, files: Sequence[str] = ()) -> Result:
        """As `run_suite`, unless this environment has run it. A verdict relies on no other stored result."""
        name = self._observation(tree, suite, files)
        return self._observe(name, lambda: self.run_suite(tree, suite, files=files))

    def has_observed(self, tree: str, suite: Suite) -> bool:
        return self._observation(tree, suite, ()) in self._observed

    def observe(self, tree: str, command: str, attempt: int = 0) -> Result:
        """As `test`, unless this environment has made this attempt already."""
        used = self._planner.for_command(command, tree, self.focus).candidates
        return self._observe(digest(tree, command, repr(used), attempt), lambda: self.test(tree, command))

    def is_runner_config(self, path: str) -> bool:
        return runners.is_runner_config(path) or self._command_files([path]).decides(path)

    def is_manifest(self, path: str) -> bool:
        """Whether the install of one of the repository's projects reads this file."""
        return bool(self._projects.reading([path]))

    def with_baseline_runner(self, tree: str) -> str:
        """`tree` with the baseline's settings and scripts for tests and checks. Its dependencies stay."""
        files = self._command_files(self.repository.changed_paths(self.baseline, tree))
        for restorations in (partial(runners.restorations, self._top), files.restorations):
            tree = self.repository.tree_with(tree, restorations(Folder(self.repository, tree)))
        return tree

    def relock(self, tree: str) -> str:
        """`tree` with lock files to match its manifests. If they cannot be made, tests on it will say why."""
        changed = self.repository.changed_paths(self.baseline, tree)
        if self.sandbox.problem or not (stale := self._projects.reading(changed)):
            return tree
        self._open()
        try:
            return self._planner.prepare(self._planner.for_projects(stale, changed), tree).relocked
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
        list_only: bool = False,
    ) -> Result:
        """Run a suite or a check on a fresh checkout. Narrowed, it may run more, but never less.

        With `list_only`, a runner that can list its tests reports each as skipped. Any other runs them.
        """
        command = self._narrowed(tree, suite, files, cases)
        if cases and len(command) > MAX_NARROWED_COMMAND:
            command = self._narrowed(tree, suite, [case.file or "" for case in cases], ())
        if list_only:
            command = f"export REMEND_LIST_ONLY=1\n{command}"
        result = self._execute(tree, command, seconds, suite=suite)
        if files or cases or list_only or not self._casts_doubt(suite, result):
            return result
        return result.model_copy(
            update={"problems": (*result.problems, advice.doubtful_guess(suite, result))}
        )

    def can_narrow(self, tree: str, suite: Suite, files: Sequence[str]) -> bool:
        """Whether the suite's runner can be told to run only these files."""
        return self._narrowed(tree, suite, files, ()) != suite.from_root

    def _narrowed(self, tree: str, suite: Suite, files: Sequence[str], cases: Sequence[Case]) -> str:
        paths = [*files, *(case.file or "" for case in cases)]
        top = Folder(self.repository, tree)
        present = [path for path in dict.fromkeys(paths) if top.has(path) and within(path, suite.folder)]
        names = [posixpath.relpath(path, suite.folder or ".") for path in present if all(paths)]
        selection = Selection(top.at(suite.folder), tuple(names), () if files else tuple(cases))
        return Suite(folder=suite.folder, command=runners.narrowed(suite.command, selection)).from_root

    def _command_files(self, paths: Sequence[str]) -> CommandFiles:
        suites = dict.fromkeys([*self.suites(paths), *self.suites(), *self.checks(paths)])
        return CommandFiles(self._top, suites)

    def _casts_doubt(self, suite: Suite, result: Result) -> bool:
        """Whether this is a guessed command that got nowhere with tests that the baseline has."""
        option = self._suites.option_of(suite)
        if not (option and option.project.has_tests and option.candidate in option.project.tests):
            return False
        failed = result.exit_code and not (result.limit or result.passed)
        return bool(failed) and result.tree == self.repository.tree_of(self.baseline)

    def _marker(self, suite: Suite) -> Path:
        """A change to a manifest takes it away, since the install may no longer work."""
        projects = self._planner.for_suite(suite).projects
        manifests = [path for path in self._top.files if any(p.layout.is_manifest(path) for p in projects)]
        setup = self.config.command("setup", suite.folder)
        return self._memory / digest(
            suite.model_dump(), setup, identify(self._top, manifests), self._sandbox_key()
        )

    def _observation(self, tree: str, suite: Suite, files: Sequence[str]) -> str:
        """The key of a suite's run. Files make no difference to a runner that cannot be given any."""
        command = self._narrowed(tree, suite, files, ())
        return digest(self.repository.tree_of(tree), suite.model_dump(), command)

    def _observe(self, name: str, run: Callable[[], Result]) -> Result:
        with self._under_way.setdefault(name, threading.Lock()):
            result = self._observed.get(name) or run()
            if not result.blocked:
                self._observed[name] = result
            return result

    def _once(self, key: object, run: Callable[[], Result]) -> Result:
        name = digest(RESULTS_FORMAT, self.fingerprint, key)
        with self._under_way.setdefault(name, threading.Lock()):
            result = self._results.get(name) or cached_result(self.cache_dir / "results" / name, run)
            if not result.blocked:
                self._results[name] = result
            return result

    @cached_property
    def _projects(self) -> Projects:
        by_name = {
            tool.ci_name: tool for ecosystem in ECOSYSTEMS for tool in ecosystem.package_manager.facts.tools
        }

        def prefer(name: str, versions: Sequence[str]) -> str:
            return self._toolchains.prefer(by_name[name], versions) if name in by_name else versions[0]

        return Projects(self._top, Workflows(self._trusted, prefer))

    @cached_property
    def _suites(self) -> Suites:
        # Which candidate works may change with any file or variable.
        return Suites(self._projects, self.config, self._memory / self.fingerprint, self.shared_cache)

    @cached_property
    def _planner(self) -> Planner:
        return Planner(
            self._top, self.config, self._projects, self._suites, self._toolchains, self._installer
        )

    @cached_property
    def _builds(self) -> Builds:
        tree = self.repository.tree_of(self.baseline)
        own = self.cache_dir / "builds"
        common = self._channel.cache if self._channel else own
        return Builds(
            tree, own, common, self._scratch / "builds", self._sandbox_key(), self.shared_cache, self._cancel
        )

    @cached_property
    def _lacking(self) -> list[Problem]:
        self._on_disk(self.baseline)
        return list(advice.lacking(self._top))

    def _on_disk(self, tree: str) -> str:
        if self._fetch:
            fetch_submodules(self.repository, tree, self._trusted.tree, self._fetch)
        return on_disk(self.repository, tree)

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
            lacking, planner = self._lacking, self._planner
            self._on_disk(tree)
            needs = planner.for_suite(suite) if suite else planner.for_command(command, tree, self.focus)
            prepared = planner.prepare(needs, tree)
            with ExitStack() as stack:
                scratch = self._scratch / uuid.uuid4().hex
                stack.callback(remove, scratch)
                if kept:
                    checkout = self._move_kept(prepared.relocked)
                else:
                    checkout = stack.enter_context(self._checkouts.lend(tree))
                builds = stack.enter_context(
                    self._builds.lend(checkout, for_suite=bool(suite), for_model=kept)
                )
                job = Job(self.sandbox, checkout, scratch, prepared, builds, self._cancel)
                result = job.run(command, seconds) if kept else job.test(command, seconds, whole_output)
            return result.model_copy(update={"problems": (*result.problems, *lacking)})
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
