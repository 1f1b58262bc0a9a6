"""Runs commands on any tree that grew from one baseline, by taking each through the three stages.

Discovery gives a `CommandSpec`, the installer makes it a `PreparedCommand`, and the executor a `Result`.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from agents.environments import advice
from agents.environments.baseline_tests import BaselineTests
from agents.environments.cache import cache_key
from agents.environments.config import RepoConfig
from agents.environments.dependency_versions import DependencyVersions
from agents.environments.discovery.description import describe_test_commands
from agents.environments.discovery.discovery import Discovery
from agents.environments.discovery.projects import Projects
from agents.environments.discovery.ranking import SuiteRanking
from agents.environments.discovery.runners import narrowed_suite
from agents.environments.ecosystems import ECOSYSTEMS, Project
from agents.environments.execution.executor import Executor
from agents.environments.execution.scratch import ScratchSpace
from agents.environments.install.installer import Installer
from agents.environments.install.prepared import PreparedCommand
from agents.environments.install.provisioning import Channel, Toolchains
from agents.environments.look_ahead import LookAhead
from agents.environments.result_cache import ResultCache
from agents.environments.results import CaseResult, Problem, Result, Suite
from agents.environments.sandbox_runtime import SandboxRuntime
from agents.environments.tree_folder import Folder, hash_files
from agents.environments.workflows import Workflows
from agents.sandbox import Sandbox, SandboxError
from agents.workspace.git import GitError
from agents.workspace.history import History
from agents.workspace.repository import Repository
from agents.workspace.submodules import Fetch, fetch_submodules, on_disk

MAX_NARROWED_COMMAND = 30_000  # characters; Linux allows 128 KB for one argument
_LIST_ONLY = "export REMEND_LIST_ONLY=1\n"


class Environment:
    """Installs dependencies and runs commands in the sandbox, for a baseline commit and its patches.

    Nothing is checked out or installed until a command needs it. Threads may share one.
    """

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
        self.cache_dir = cache_dir.resolve()
        self.focus = tuple(focus)
        self._channel = channel
        self._fetch = cache(fetch) if fetch else None
        self._top = Folder(repository, baseline)
        self._trusted = Folder(repository, config.commit or baseline)
        self._runtime = runtime = SandboxRuntime(sandbox, self.cache_dir, shared_cache, cancel)
        self._toolchains = Toolchains(sandbox, channel, runtime.cancel)
        layers, objects = self.cache_dir / "history", runtime.scratch / "objects"
        history = History(repository, baseline, layers, objects, sandbox.isolated, runtime.cancel)
        self.installer = Installer(self._top, config, self._toolchains, runtime, history)
        self._executor = Executor(history, runtime, channel.cache if channel else None)
        self.versions = DependencyVersions(
            self._top,
            config,
            lambda: self.discovery,
            self.installer,
            self._executor,
            self._choices_folder,
            runtime,
        )
        self.results = ResultCache(self)
        self._built: set[Suite] = set()
        self.look_ahead = LookAhead(lambda: self.discovery, self.results, runtime)
        self.scratch_space = ScratchSpace(runtime.scratch / "shared")
        self.baseline_tests = BaselineTests(
            self._top, config, lambda: self.discovery, self._preinstall, self.results, runtime
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the background runs, and release the installs, checkouts and scratch folder."""
        self.look_ahead.stop()
        self.baseline_tests.stop()
        for part in (self.installer, self._toolchains, self._executor, self._runtime):
            part.close()

    def with_config(self, config: RepoConfig, focus: Sequence[str] = ()) -> "Environment":
        """A new environment for the same baseline with other settings. The caller must close it."""
        return self._sibling(self.baseline, config, focus or self.focus, self._runtime.cancel)

    def at_commit(self, commit: str, cancel: threading.Event) -> "Environment":
        """Another environment, whose baseline is this commit. Its caller must close it."""
        return self._sibling(commit, self.config, self.focus, cancel)

    def _sibling(
        self, baseline: str, config: RepoConfig, focus: Sequence[str], cancel: threading.Event
    ) -> "Environment":
        """A new environment that shares this one's repository, sandbox and caches."""
        return Environment(
            self.repository,
            baseline,
            config,
            self.sandbox,
            self.cache_dir,
            focus=focus,
            shared_cache=self._runtime.shared_cache,
            channel=self._channel,
            fetch=self._fetch,
            cancel=cancel,
        )

    def suites(self, paths: Sequence[str] = ()) -> list[Suite]:
        """The test commands for these paths, as the baseline has them. Nothing runs."""
        return self.discovery.suites(paths)

    def checks(self, paths: Sequence[str] = ()) -> list[Suite]:
        """The lint, type and build commands for these paths."""
        return self.discovery.checks(paths)

    def problems(self, paths: Sequence[str] = ()) -> list[Problem]:
        """The problems known before anything runs: no sandbox, toolchain or tests, or missing files."""
        if self.sandbox.problem:
            return [Problem(kind="sandbox", summary=self.sandbox.problem)]
        missing = self.installer.missing(self.discovery.projects.around(paths or self.focus or [""]))
        return [*missing, *([] if self.suites(paths) else [advice.no_tests()]), *self._missing_files]

    def describe(self) -> str:
        """How tests are run here, for a model's prompt."""
        if self.sandbox.problem:
            return "No command can run here, since there is no sandbox."
        return describe_test_commands(self.discovery, self.focus, self.problems())

    def relock(self, tree: str) -> str:
        """Return `tree` with its lock files updated to match the manifests that it changed.

        If they cannot be updated, the tree is returned as it is, and tests on it will say why.
        """
        changed = self.repository.changed_paths(self.baseline, tree)
        if self.sandbox.problem or not (stale := self.discovery.projects.reading(changed)):
            return tree
        self._runtime.create_scratch()
        try:
            return self.versions.prepare(self.discovery.spec_for_projects(stale, changed), tree).relocked
        except (SandboxError, GitError, OSError):
            return tree

    def run(
        self, tree: str, command: str, *, seconds: float | None = None, for_agent: bool = False
    ) -> Result:
        """Run a command in the persistent working copy, set to `tree`, after installing what it needs.

        The result's tree has the files that it changed. With `for_agent`, it gets the scratch space, its
        output is not cut, and it gets the dependencies even if it only reads files, since it may read theirs.
        """

        def stages() -> Result:
            spec = self.discovery.spec_for_command(command, tree, always_install=for_agent)
            prepared = self.versions.prepare(spec, tree)
            return self._executor.run(prepared, command, seconds, self.scratch_space if for_agent else None)

        return self._attempt(tree, command, stages)

    def test(
        self,
        tree: str,
        command: str,
        *,
        seconds: float | None = None,
        whole_output: bool = False,
        scratch_space: ScratchSpace | None = None,
    ) -> Result:
        """Run a command on a fresh checkout of `tree`, after installing what it needs.

        The result lists each test if the runner is a known one. A failure to install or start is a problem in
        the result, not an exception. The output is shortened unless `whole_output`.
        """

        def stages() -> Result:
            spec = self.discovery.spec_for_command(command, tree)
            prepared = self.versions.prepare(spec, tree)
            return self._executor.test(
                prepared, tree, command, seconds, whole_output=whole_output, scratch_space=scratch_space
            )

        return self._attempt(tree, command, stages)

    def run_suite(
        self,
        tree: str,
        suite: Suite,
        *,
        files: Sequence[str] = (),
        cases: Sequence[CaseResult] = (),
        seconds: float | None = None,
        list_only: bool = False,
    ) -> Result:
        """Run a suite or a check on a fresh checkout, narrowed to `files` or `cases` if possible.

        A narrowed run may include more tests, but never fewer. With `list_only`, a runner that can list its
        tests reports each as skipped. Any other runs them.
        """
        top = Folder(self.repository, tree)
        command = narrowed_suite(top, suite, files, cases)
        if cases and len(command) > MAX_NARROWED_COMMAND:
            command = narrowed_suite(top, suite, [case.file or "" for case in cases])
        if len(command) > MAX_NARROWED_COMMAND:
            command = suite.from_root
        if list_only:
            command = _LIST_ONLY + command

        def stages() -> Result:
            spec = self.discovery.spec_for_suite(suite)
            prepared = self.versions.prepare(spec, tree)
            return self._executor.test(prepared, tree, command, seconds, for_suite=True)

        result = self._attempt(tree, command, stages)
        if files or cases or list_only or not self._is_failed_guess(suite, result):
            return result
        return result.with_problems(advice.doubtful_guess(suite, result))

    def compile_dependencies(self, paths: Sequence[str] = ()) -> None:
        """Compile the dependencies of these paths' suites on the baseline, unless an earlier run has.

        Only a build of the baseline is cached, so without this each verdict would compile them afresh. It
        does nothing without a sandbox and a shared cache, or for languages other than Go and Rust. Failures
        are ignored: the suite's next run says why.
        """
        if self.sandbox.problem or not self._runtime.shared_cache:
            return
        for suite in self.suites(paths):
            caches = [each.ecosystem.build_cache for each in self.discovery.spec_for_suite(suite).projects]
            if suite not in self._built and caches and all(c and c.holds_dependencies for c in caches):
                self._built.add(suite)
                with suppress(SandboxError, GitError, OSError):
                    prepared = self._prepare_on_baseline(suite)
                    if not any(problem.blocking for problem in prepared.problems):
                        self._executor.fill_build_cache(prepared, _LIST_ONLY + suite.from_root)

    @cached_property
    def discovery(self) -> Discovery:
        """The `Discovery` that finds the baseline's projects and commands, built on first use."""
        tools = {t.ci_name: t for ecosystem in ECOSYSTEMS for t in ecosystem.package_manager.facts.tools}

        def prefer(name: str, versions: Sequence[str]) -> str:
            """Of the versions of a tool that a CI job runs with, pick the one that suits this machine."""
            return self._toolchains.prefer(tools[name], versions) if name in tools else versions[0]

        def has_toolchains(project: Project) -> bool:
            return not self.installer.missing([project])

        projects = Projects(self._top, Workflows(self._trusted, prefer))
        ranking = SuiteRanking(projects, self.config, self._choices_folder, self._runtime.shared_cache)
        return Discovery(self._top, self.config, self.focus, projects, ranking, has_toolchains)

    @cached_property
    def fingerprint(self) -> str:
        """Hash of everything besides the tree that can change a result."""
        config = self.config.model_dump(mode="json", include=set(RepoConfig.model_fields))
        tools = (
            tool for project in self.discovery.projects.all for tool in project.package_manager.facts.tools
        )
        machine = self._toolchains.fingerprint(tools)
        workflows = hash_files(self._trusted, self._trusted.matching(r"\.github/.*"))
        sandbox = self._runtime.sandbox_key, repr(self.sandbox.options.limits)
        files = self.baseline, self._with_submodules(self.baseline)
        # A fork's run has no shared cache, and so gets its own key: no other run may rely on its results.
        return cache_key(files, config, workflows, machine, sandbox, self._runtime.shared_cache)

    def _choices_folder(self) -> Path:
        """The cache folder that records what worked on the baseline, for this exact `fingerprint`."""
        return self._runtime.choices(self.repository) / self.fingerprint

    def _attempt(self, tree: str, command: str, stages: Callable[[], Result]) -> Result:
        """Fetch the tree's submodules, then call `stages` to run a command and return its result.

        Files that the checkout lacks are added as problems. A sandbox, git or disk error is not raised: it
        gives a result with that problem and no exit code.
        """
        try:
            if self.sandbox.problem:
                raise SandboxError(self.sandbox.problem)
            self._runtime.create_scratch()
            missing_files = self._missing_files
            self._with_submodules(tree)
            return stages().with_problems(*missing_files)
        except SandboxError as error:
            problem = Problem(kind="sandbox", summary=str(error))
        except (GitError, OSError) as error:
            summary = "Remend could not check out the files, or read them back afterwards."
            problem = Problem(kind="checkout", summary=summary, error=str(error))
        output = f"{problem.summary}\n{problem.error}".strip()
        return Result(command=command, exit_code=None, output=output, tree=tree, problems=(problem,))

    def _preinstall(self, suite: Suite) -> None:
        """Install what a suite needs on the baseline. If that fails, the suite's next run says why."""
        with suppress(SandboxError, GitError, OSError):
            self._prepare_on_baseline(suite)

    def _prepare_on_baseline(self, suite: Suite) -> PreparedCommand:
        """Install what a suite needs on the baseline, and return what its commands must mount."""
        self._runtime.create_scratch()
        self._with_submodules(self.baseline)
        spec = self.discovery.spec_for_suite(suite)
        return self.versions.prepare(spec, self.repository.tree_of(self.baseline))

    def _is_failed_guess(self, suite: Suite, result: Result) -> bool:
        """True if a discovered test command failed on the baseline and passed no test, though tests exist.

        A run that was stopped at a limit does not count.
        """
        option = self.discovery.ranking.option_of(suite)
        if not (option and option.project.has_tests and option.candidate in option.project.tests):
            return False
        failed = result.exit_code and not (result.limit or result.passed)
        return bool(failed) and result.tree == self.repository.tree_of(self.baseline)

    @cached_property
    def _missing_files(self) -> list[Problem]:
        """Problems for the files that the baseline's checkout lacks, after fetching its submodules."""
        self._with_submodules(self.baseline)
        return list(advice.lacking(self._top))

    def _with_submodules(self, tree: str) -> str:
        """Fetch a tree's submodules. Returns the tree as a checkout will hold it."""
        if self._fetch:
            fetch_submodules(self.repository, tree, self._trusted.tree, self._fetch)
        return on_disk(self.repository, tree)
