"""Lists how a suite is installed and run, part by part, with the files that each part came from."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from shlex import quote

from agents.environments.ecosystems import Project
from agents.environments.environment import Environment
from agents.environments.results import Suite

CONFIGURED = "remend.yml"


@dataclass(frozen=True)
class ExplanationPart:
    """One item of an explanation, such as a toolchain or a command, with the files it came from."""

    name: str
    value: str
    source: str = ""

    def __str__(self) -> str:
        """The name in a column of its own, beside the value and any `(from SOURCE)` line."""
        lines = [self.value, *([f"(from {self.source})"] if self.source else [])]
        return f"{self.name:<11}" + textwrap.indent("\n".join(lines), " " * 11).lstrip()


@dataclass(frozen=True)
class Explanation:
    """How a suite is installed and run, as items for a user to read."""

    suite: Suite
    parts: Sequence[ExplanationPart]

    def __str__(self) -> str:
        return "\n".join(map(str, self.parts))


def explain_suite(environment: Environment, suite: Suite) -> Explanation:
    """List a suite's toolchains, install, variables, services, command and checks, with their sources."""
    spec, ranking = environment.discovery.spec_for_suite(suite), environment.discovery.ranking
    option = ranking.option_of(suite)
    candidates = [option.candidate] if option else filter(None, map(ranking.in_use, spec.projects))
    checks = [check for check in environment.checks([suite.folder]) if check.folder == suite.folder]
    scopes = [override for _, override in environment.config.scopes(suite.folder)]
    parts = [*_installs(environment, suite, spec.projects)]
    layers = [(each.env, each.source) for each in candidates] + [(s.env, CONFIGURED) for s in scopes]
    for env, source in layers:
        text = " ".join(f"{name}={quote(value)}" for name, value in env.items())
        if env:
            parts.append(ExplanationPart("env", text, source))
    for service in spec.services:
        source = CONFIGURED if any(service in held.services for held in scopes) else suite.source
        parts.append(ExplanationPart("service", service.start.splitlines()[-1].removeprefix("exec "), source))
    parts.append(ExplanationPart("test", suite.command, suite.source or CONFIGURED))
    parts += [ExplanationPart("check", check.command, check.source or CONFIGURED) for check in checks]
    return Explanation(suite, parts)


def _installs(
    environment: Environment, suite: Suite, projects: Sequence[Project]
) -> Iterator[ExplanationPart]:
    """Yield the explanation's parts for each project's toolchains and for the install commands."""
    given = environment.config.command("setup", suite.folder)
    for project in map(environment.versions.chosen, projects):
        yield from (
            ExplanationPart("toolchain", str(each), each.source)
            for each in environment.installer.requirements(project)
        )
        if project.steps.install and not given:
            script = project.steps.install.replace('bash "$REMEND_PROBES/pip_optional.sh"', "uv pip install")
            without_fallbacks = re.sub(r" \|\| .*", "", script)
            yield ExplanationPart("install", without_fallbacks, project.steps.source)
    if given:
        yield ExplanationPart("install", given[1], CONFIGURED)
