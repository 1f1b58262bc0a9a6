"""Small GitHub workflows, and what is discovered from them."""

import textwrap

from agents.environments.explanation import explain_suite

CI = ".github/workflows/ci.yml"


def workflow(*steps, job="", on="pull_request", name="test"):
    listed = "".join(f"      - {step if step.startswith('{') else f'run: {step!r}'}\n" for step in steps)
    own = textwrap.indent(textwrap.dedent(job), "    ")
    return {CI: f"on: {on}\njobs:\n  {name}:\n    runs-on: ubuntu-latest\n{own}\n    steps:\n{listed}"}


def parts(environment, name, paths=()):
    [suite] = environment.suites(paths)
    return [part.value for part in explain_suite(environment, suite).parts if part.name == name]
