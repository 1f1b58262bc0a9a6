"""JavaScript and TypeScript packages, installed with npm, pnpm or Yarn."""

from agents.environments.ecosystems.base import Ecosystem, ProjectLayout
from agents.environments.ecosystems.node import packages, runners, scripts
from agents.project import manifests as project_files

ECOSYSTEM = Ecosystem(
    name="Node",
    programs=r"node|np[mx]|pnp[mx]|yarn|jest|vitest|mocha|ava|tap|uvu|ts[cx]|eslint|prettier",
    layout=ProjectLayout(
        project_files.NODE,
        sources=r"[^/]*\.([cm]?[jt]sx?|vue|svelte)",
        workspace=r'"workspaces"\s*:|\Apackages:|\npackages:\s*\n\s*[-#]',
        runs_without_manifest=True,
    ),
    package_manager=packages.NodePackages(),
    test_runner=runners.NodeTests(),
    unwrap=scripts.unwrap,
)
