"""Tells a model how tests are run in this repository."""

from collections.abc import Sequence

from agents.environments.discovery.discovery import Discovery
from agents.environments.results import Problem

MAX_DESCRIBED = 6


def describe_test_commands(discovery: Discovery, focus: Sequence[str], problems: Sequence[Problem]) -> str:
    """Text for a model's prompt: how to run one test, the suites, checks, services and problems."""
    projects = discovery.projects
    found = projects.around(focus) + [project for project in projects.all if project.has_tests]
    lines = []
    for project in list(dict.fromkeys(found or projects.all))[:MAX_DESCRIBED]:
        folder = project.folder.path
        where, go = (f"in {folder}/", f"cd {folder} && ") if folder else ("at the root", "")
        # Where the maintainers had to give the suite's command, a guess at one test's would mislead.
        used = discovery.ranking.in_use(project)
        one = f" One test: `{go}{project.example(used, focus)}`" if used else ""
        lines.append(f"{project.ecosystem.name} {where}.{one}")
    lines += [f"Suite: `{suite.from_root}`" for suite in discovery.suites()[:MAX_DESCRIBED]]
    lines += [f"A patch must not break: `{check.from_root}`" for check in discovery.checks()[:MAX_DESCRIBED]]
    spec = discovery.spec_for_projects(projects.around(focus or [""]), focus or [""])
    if variables := [name for service in spec.services for name in service.env]:
        lines.append(f"Services start empty with each command; see ${', $'.join(variables)}.")
    lines += [problem.summary for problem in problems]
    lines.append(
        "Commands start at the root, with dependencies installed and no network. "
        "To add or move a dependency, edit the manifest."
    )
    return "\n".join(lines)
