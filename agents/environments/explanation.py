"""How a suite is installed and run, part by part, with the files that each part came from."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from shlex import quote

from agents.environments.config import RepoConfig
from agents.environments.install.planner import Needs, Planner
from agents.environments.results import Suite

CONFIGURED = "remend.yml"


@dataclass(frozen=True)
class Part:
    name: str
    value: str
    source: str = ""

    def __str__(self) -> str:
        lines = [self.value, *([f"(from {self.source})"] if self.source else [])]
        return f"{self.name:<11}" + textwrap.indent("\n".join(lines), " " * 11).lstrip()


@dataclass(frozen=True)
class Explanation:
    suite: Suite
    parts: Sequence[Part]

    def __str__(self) -> str:
        return "\n".join(map(str, self.parts))


def explain(suite: Suite, planner: Planner, checks: Sequence[Suite], config: RepoConfig) -> Explanation:
    needs = planner.for_suite(suite)
    scopes = [held for _, held in config.scopes(suite.folder)]
    parts = [*_installs(suite, planner, needs, config)]
    layers = [(each.env, each.source) for each in needs.candidates] + [(s.env, CONFIGURED) for s in scopes]
    for env, source in layers:
        text = " ".join(f"{name}={quote(value)}" for name, value in env.items())
        parts += [Part("env", text, source)] if env else []
    for service in planner.services(needs):
        source = CONFIGURED if any(service in held.services for held in scopes) else suite.source
        parts.append(Part("service", service.start.splitlines()[-1].removeprefix("exec "), source))
    parts.append(Part("test", suite.command, suite.source or CONFIGURED))
    parts += [Part("check", check.command, check.source or CONFIGURED) for check in checks]
    return Explanation(suite, parts)


def _installs(suite: Suite, planner: Planner, needs: Needs, config: RepoConfig) -> Iterator[Part]:
    given = config.command("setup", suite.folder)
    for project in needs.projects:
        yield from (Part("toolchain", str(each), each.source) for each in planner.requirements(project))
        if project.steps.install and not given:
            script = project.steps.install.replace('bash "$REMEND_PROBES/pip_optional.sh"', "uv pip install")
            yield Part("install", re.sub(r" \|\| .*", "", script), project.steps.source)  # less its fallbacks
    if given:
        yield Part("install", given[1], CONFIGURED)
