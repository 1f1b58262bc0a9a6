"""Installs a JavaScript package with npm, pnpm or Yarn."""

import re
from datetime import date
from functools import lru_cache
from shlex import quote

from agents.environments.ecosystems.base import (
    NO_UPLOAD_DATES,
    InstallFacts,
    InstallSteps,
    PackageManager,
    Project,
)
from agents.environments.ecosystems.node import scripts
from agents.environments.toolchains import Requirement, ToolchainKind, at_least, series
from agents.environments.tree_folder import named, table
from agents.project.paths import is_borrowed
from agents.project.shell import ShellCall

NODE = ToolchainKind("Node", "nodejs", "node", others=("$NVM_DIR/versions/node/*/bin/node",), ci_name="node")

_BUILDS_ON_INSTALL = r'"(prepare|prepublish|(pre|post)?install)"\s*:'
_COPIES_SOURCE = r'"(pre|post)?install"\s*:|"file:'
_TABLES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


class NodePackages(PackageManager):
    """Provides Node, and installs a package's dependencies with npm, pnpm or Yarn."""

    facts = InstallFacts(
        tools=(NODE,),
        example_setup="npm ci",
        install_calls=r"(npm|pnpm|yarn) (ci|i|install)|yarn$|corepack",
        downloads="downloads",
        env={
            "PATH": "{project}/node_modules/.bin:{prefix}/node/bin",
            "npm_config_cache": "{prefix}/downloads",
            "npm_config_audit": "false",
            "npm_config_fund": "false",
            "npm_config_update_notifier": "false",
            "npm_config_engine_strict": "false",
            "pnpm_config_verify_deps_before_run": "false",
            "YARN_CACHE_FOLDER": "{prefix}/downloads",
            "YARN_NODE_LINKER": "node-modules",
            "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
            "HUSKY": "0",
            # Browsers are large, and tests that drive one are not run.
            "CYPRESS_INSTALL_BINARY": "0",
            "PUPPETEER_SKIP_DOWNLOAD": "1",
            "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD": "1",
        },
        run_env={"npm_config_offline": "true"},
        offline_install_env={
            "npm_config_offline": "true",
            "pnpm_config_offline": "true",
            "YARN_ENABLE_NETWORK": "0",
        },
    )

    def requirements(self, project: Project) -> list[Requirement]:
        """A Node that package.json accepts, preferring the version of CI or of a file such as .nvmrc.

        It must also be new enough for Remend's probe and for pnpm. With `as_of`, that date's Node is
        preferred.
        """
        root = project.root
        engine = at_least(table(root.data("package.json"), "engines").get("node"))
        manager, version = manager_of(project)
        is_new_pnpm = manager == "pnpm" and int(version.split(".")[0]) >= 11
        minimum = ">=22.13" if is_new_pnpm else ">=18.17"  # the latter is what the probe needs
        accepted = f"{engine},{minimum}" if engine else minimum
        wanted, source = project.version("node", rf"{scripts.RUNNER}|(npm|pnpm|yarn)( \S+)* test\S*")
        if not wanted:
            for name in root.matching(r"\.nvmrc|\.node-version"):
                wanted, source = root.text(name), name
        if engine and not source:
            source = "package.json"
        node = Requirement(NODE, accepted, series(wanted, 1), source)
        return [node.of_its_time(_node_of(project.as_of)) if project.as_of else node]

    def earliest_date(self, project: Project) -> date | None:
        """`date.min` for an npm project with no lock file, else None: only npm resolves as of a date."""
        root = project.root
        is_locked = any(root.matching(project.layout.manifests.locks))
        uses_npm = root.has("package.json") and manager_of(project)[0] == "npm"
        return date.min if uses_npm and not is_locked else None

    def steps(self, project: Project) -> InstallSteps:
        """Scripts that get the package manager and install the dependencies, with lenient fallbacks."""
        if not project.root.has("package.json"):
            return InstallSteps()
        manager, version = manager_of(project)
        package = "@yarnpkg/cli-dist" if manager == "yarn" and not version.startswith("1") else manager
        tools = (
            "" if manager == "npm" else f'npm install --global --prefix "$PREFIX/node" {package}@{version}'
        )
        install, lenient = {
            "npm": ("npm install", "--ignore-scripts --legacy-peer-deps"),
            "pnpm": ('pnpm install --store-dir "$PREFIX/downloads" --no-frozen-lockfile', "--ignore-scripts"),
            "yarn": ("yarn install", "--ignore-scripts --ignore-engines"),
            "@yarnpkg/cli-dist": ("yarn install", "--mode=skip-build"),
        }[package]
        # A script that fails is most often a download for a tool that no test uses.
        install = f'{install} || node "$REMEND_PROBES/install_available.cjs" {install} {lenient}'
        source = ", ".join(
            project.root.matching(f"{project.layout.manifests.markers}|{project.layout.manifests.locks}")
        )
        if project.as_of:
            install = f"{_lock_as_of(project.as_of)}\n{install}"
        to_mirror, back = _through_mirror(project, manager)
        return InstallSteps(f"{tools}\n{to_mirror}".strip(), install, install, finish=back, source=source)

    def only_installs(self, call: ShellCall, project: Project) -> bool:
        """True for a call such as `npm ci`, unless a package has a script that runs on install.

        Such a script may build, and what a `setup` leaves in the checkout is kept.
        """
        return super().only_installs(call, project) and not _any_manifest_matches(project, _BUILDS_ON_INSTALL)

    def unaffected_by(self, path: str, project: Project) -> bool:
        """True for a source file, unless it is hidden or the install may copy sources.

        An install script or a `file:` dependency may copy any source into node_modules.
        """
        is_hook = named(r"\..*", path)  # such as .pnpmfile.cjs
        return named(project.layout.sources, path) and not (
            is_hook or _any_manifest_matches(project, _COPIES_SOURCE)
        )

    def depends(self, project: Project, other: Project) -> bool:
        """True if both packages are in one workspace, and the first lists the other as a dependency."""
        if project.root != other.root:
            return False
        manifest, name = project.folder.data("package.json"), other.folder.data("package.json").get("name")
        return isinstance(name, str) and any(name in table(manifest, kind) for kind in _TABLES)


def _node_of(day: date) -> list[str]:
    """The major version of Node that had long-term support on this day, and the next two even ones.

    The list starts at 18 or later, which Remend's probe needs.
    """
    major = max(2 * (day.year - (2013 if day.month >= 11 else 2014)), 18)
    return [str(each) for each in range(major, major + 6, 2)]


def _lock_as_of(day: date) -> str:
    """A script that writes a lock file with the versions of this day, and has npm keep to it."""
    return (
        "export npm_config_package_lock=true REMEND_KEEP_LOCK=1\n"
        f'node "$REMEND_PROBES/npm_as_of.cjs" {day}T23:59:59Z {quote(NO_UPLOAD_DATES)}'
    )


def _through_mirror(project: Project, manager: str) -> tuple[str, str]:
    """Scripts that point the lock file's public addresses at the machine's mirror, and back again.

    Both are "" unless a Yarn or pnpm lock file has download addresses: npm uses the mirror by itself.
    """
    lock = {"yarn": "yarn.lock", "pnpm": "pnpm-lock.yaml"}.get(manager)
    if not (lock and re.search(r"https?://\S+\.tgz", project.root.text(lock))):
        return "", ""
    rewrite = 'node "$REMEND_PROBES/lock_addresses.cjs"'
    return f"{rewrite} to-mirror {lock}", f"{rewrite} back {lock}"


@lru_cache(maxsize=64)
def _any_manifest_matches(project: Project, pattern: str) -> bool:
    """True if the pattern occurs in a package.json of the workspace, vendored ones and fixtures aside."""
    paths = [path for path in project.root.called(r"package\.json") if not is_borrowed(path)]
    return any(re.search(pattern, text) for text in project.root.texts(paths))


def manager_of(project: Project) -> tuple[str, str]:
    """The name and version of the project's package manager: npm (version ""), pnpm or Yarn.

    The `packageManager` field decides, or else the lock file.
    """
    root = project.root
    pinned = re.match(
        r"(pnpm|yarn)@(\d+(?:\.[\w.-]*)?)", str(root.data("package.json").get("packageManager"))
    )
    if pinned:
        return pinned[1], pinned[2]
    if root.has("pnpm-lock.yaml"):
        text = root.text("pnpm-lock.yaml")
        lock = re.search(r"lockfileVersion: '?(\d)", text)
        several = text.startswith("---")  # as pnpm 11 writes it
        return "pnpm", "11" if several else {"5": "7", "6": "8"}.get(lock[1] if lock else "", "10")
    if root.has("yarn.lock"):
        return "yarn", "4" if "__metadata:" in root.text("yarn.lock") else "1"
    return "npm", ""
