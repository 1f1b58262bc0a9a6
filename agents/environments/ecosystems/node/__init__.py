"""JavaScript and TypeScript packages, installed with npm, pnpm or Yarn."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from agents.environments.command_builder import Stage
from agents.environments.ecosystems.base import Candidate, Ecosystem, Project, Selection, Steps
from agents.environments.ecosystems.node import runners, scripts
from agents.environments.folder import Folder, named, table
from agents.environments.toolchains import Requirement, Tool, at_least, series
from agents.project import manifests as project_files
from agents.project.paths import is_borrowed
from agents.project.shell import Call
from agents.workspace.repository import Changes, File

NODE = Tool("Node", "nodejs", "node", others=("$NVM_DIR/versions/node/*/bin/node",), ci_name="node")

_TSCONFIG = r"[tj]sconfig[\w.-]*\.json"
_STRICTNESS = r"strict\w*|no(?!Emit$)\w+|check\w+|allow(Js|Un\w+)|skip\w+|exact\w+|useUnknown\w+|alwaysStrict"
_BUILDS_ON_INSTALL = r'"(prepare|prepublish|(pre|post)?install)"\s*:'
_COPIES_SOURCE = r'"(pre|post)?install"\s*:|"file:'
_TABLES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


class Node(Ecosystem):
    name = "Node"
    programs = r"node|np[mx]|pnp[mx]|yarn|jest|vitest|mocha|ava|tap|uvu|ts[cx]|eslint|prettier"
    sources = r"[^/]*\.([cm]?[jt]sx?|vue|svelte)"
    markers, manifests, locks = project_files.NODE
    settings = (
        r"\.mocharc\.\w+|(jest|vitest)\.(config|workspace|setup)\.\w+|ava\.config\.\w+|\.taprc"
        r"|\.(eslint|prettier|oxlint)(rc(\.\w+)?|ignore)|(eslint|prettier|xo)\.config\.\w+|biome\.jsonc?"
    )
    mixed_settings = rf"package\.json|vite\.config\.\w+|{_TSCONFIG}"
    workspace = r'"workspaces"\s*:|\Apackages:|\npackages:\s*\n\s*[-#]'
    downloads = "downloads"
    install_calls = r"(npm|pnpm|yarn) (ci|i|install)|yarn$|corepack"
    example = "npm ci"
    tools = (NODE,)
    scripted = True
    env = MappingProxyType(
        {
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
        }
    )
    offline = MappingProxyType({"npm_config_offline": "true"})
    offline_install = MappingProxyType(
        {**offline, "pnpm_config_offline": "true", "YARN_ENABLE_NETWORK": "0"},
    )

    def only_installs(self, call: Call, project: Project) -> bool:
        """What a `setup` leaves in the checkout is kept, so a script that builds makes it more."""
        return super().only_installs(call, project) and not _manifests_say(project, _BUILDS_ON_INSTALL)

    def rebuilds(self, path: str, project: Project) -> bool:
        """An install script or a `file:` dependency may copy any source into node_modules."""
        is_hook = named(r"\..*", path)  # such as .pnpmfile.cjs
        return named(self.sources, path) and not (is_hook or _manifests_say(project, _COPIES_SOURCE))

    def depends(self, project: Project, other: Project) -> bool:
        if project.root != other.root:
            return False
        manifest, name = project.folder.data("package.json"), other.folder.data("package.json").get("name")
        return isinstance(name, str) and any(name in table(manifest, kind) for kind in _TABLES)

    def unwrap(self, call: Call, top: Folder) -> Sequence[Call] | None:
        return scripts.unwrap(call, top)

    def requirements(self, project: Project) -> list[Requirement]:
        root = project.root
        engine = at_least(table(root.data("package.json"), "engines").get("node"))
        manager, version = _manager(project)
        newer = manager == "pnpm" and int(version.split(".")[0]) >= 11
        accepted = ",".join(filter(None, [engine, ">=22.13" if newer else ">=18.17"]))  # or the probe's need
        wanted, source = project.version("node", rf"{scripts.RUNNER}|(npm|pnpm|yarn)( \S+)* test\S*")
        for name in () if wanted else root.matching(r"\.nvmrc|\.node-version"):
            wanted, source = root.text(name), name
        return [Requirement(NODE, accepted, series(wanted, 1), source or "package.json" * bool(engine))]

    def steps(self, project: Project) -> Steps:
        if not project.root.has("package.json"):
            return Steps()
        manager, version = _manager(project)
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
        relock = f"{install} || {install} {lenient}"
        install = f'{install} || node "$REMEND_PROBES/install_available.cjs" {install} {lenient}'
        source = ", ".join(project.root.matching(f"{self.markers}|{self.locks}"))
        return Steps(tools, install, relock, source=source)

    def tests(self, project: Project) -> Iterator[Candidate]:
        return runners.tests(project, _manager(project)[0])

    def checks(self, project: Project) -> Iterator[Candidate]:
        return runners.checks(project, _manager(project)[0])

    def narrow(self, call: Call, selection: Selection) -> Call | None:
        return runners.narrow(call, selection)

    def restore(self, baseline: Folder, patched: Folder, path: str) -> Changes:
        if not named(f"{self.markers}|{_TSCONFIG}", path):
            return {}
        old, new = scripts.tsconfig(baseline, path), scripts.tsconfig(patched, path)
        keys, inner, inner_keys = "include|exclude|files|extends", "compilerOptions", _STRICTNESS
        if named(self.markers, path):
            keys, inner = "jest|mocha|ava|tap|xo|eslintConfig|eslintIgnore|prettier", "scripts"
            inner_keys = f"(pre|post)?test.*|{scripts.CHECK_NAME}"
        restored = _with_keys(new, old, keys)
        if (held := _with_keys(table(new, inner), table(old, inner), inner_keys)) or inner in new:
            restored[inner] = held
        if not (old and new) or restored == new:
            return {}
        return {path: File(content=f"{json.dumps(restored, indent=2, ensure_ascii=False)}\n".encode())}

    def attach(self, stage: Stage, projects: Sequence[Project], command: str) -> None:
        indirect = re.search(r"\b(npm|pnpm|yarn)\b", command)
        text = "\n".join(
            [command, *(project.folder.text("package.json") for project in projects if indirect)]
        )
        options = [f'--require "{stage.probes}/node_probe.cjs"']
        # Node wants as many destinations as reporters, and counts those on the command line too.
        if "--test-reporter-destination" not in text:
            options += [f'--test-reporter="{stage.probes}/node_reporter.cjs"']
            options += [] if "--test-reporter" in text else ["--test-reporter=spec"]
            options += ["--test-reporter-destination=stdout"] * 2
        stage.prepend("NODE_OPTIONS", " ".join(options), " ")
        # tap gives a whole file 30 s, which a busy machine overruns. The sandbox has a limit of its own.
        stage.env |= {"TAP_REPORTER": "tap", "TAP_TIMEOUT": "600"}


@lru_cache(maxsize=64)
def _manifests_say(project: Project, pattern: str) -> bool:
    paths = [path for path in project.root.called(r"package\.json") if not is_borrowed(path)]
    return any(re.search(pattern, text) for text in project.root.texts(paths))


def _manager(project: Project) -> tuple[str, str]:
    """The package manager's name and version."""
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


def _with_keys(new: Mapping[str, Any], old: Mapping[str, Any], pattern: str) -> dict[str, Any]:
    """`new`, in its own order, with the keys that match as `old` has them."""
    matches = re.compile(pattern).fullmatch
    kept = {key: value for key, value in new.items() if key in old or not matches(key)}
    return kept | {key: value for key, value in old.items() if matches(key)}
