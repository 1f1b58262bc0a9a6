"""action.yml itself, its lock file, and the manual's workflows that use it."""

import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest
from packaging.utils import canonicalize_name

from bot.demo import sample
from tests.support.actions import ACTION, ROOT, Job, workflow_commands

# For each import, the modules that make it inside a function that only a repair or the App calls.
NEVER_RUN_BY_VERIFY = {"litellm": "agents.model.", "bot.github.models": "bot.render.reviews"}
# What no import statement leads to: modules that are loaded by name, and the script that fetches toolchains.
LOADED_BY_NAME = ("merge", "agents.environments.install.conda")


def pins(name):
    return dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / name).read_text(), re.MULTILINE))


def is_never_run(graph, importer, imported):
    if imported not in NEVER_RUN_BY_VERIFY or not importer.startswith(NEVER_RUN_BY_VERIFY[imported]):
        return False
    lines = Path(find_spec(importer).origin).read_text().split("\n")
    statements = graph.get_import_details(importer=importer, imported=imported)
    return all(lines[statement["line_number"] - 1].startswith(" ") for statement in statements)


def packages_that_verify_imports():
    """Follows every import statement, those inside functions too, and returns the outside packages."""
    own = ("bot", "agents", "merge")
    graph = grimp.build_graph(
        *own, include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    waiting = ["bot.action.__main__", "bot.cli.verify"]
    waiting += [module for module in graph.modules if module.startswith(LOADED_BY_NAME)]
    reached = set()
    while waiting:
        module = waiting.pop()
        if module and module not in reached:
            reached.add(module)
            waiting.append(module.rpartition(".")[0])
            imported = graph.find_modules_directly_imported_by(module)
            waiting += [each for each in imported if not is_never_run(graph, module, each)]
    return {module.partition(".")[0] for module in reached} - {*own, *sys.stdlib_module_names}


def test_the_lock_has_all_that_verify_imports():
    providers, locked = metadata.packages_distributions(), pins("requirements-action.txt")
    imported = packages_that_verify_imports()
    assert {"pydantic", "rattler", "cryptography"} <= imported
    missing = [name for name in imported if locked.keys().isdisjoint(map(canonicalize_name, providers[name]))]
    assert not missing, "Add these to pyproject.toml's group `action` and run scripts/lock, or avoid them."


def test_the_lock_has_the_versions_that_are_tested_and_names_no_host():
    assert pins("requirements-action.txt").items() <= pins("requirements.txt").items()
    assert "://" not in (ROOT / "requirements-action.txt").read_text()


def test_scripts_hold_no_expression_and_other_actions_are_pinned():
    for step in ACTION["runs"]["steps"]:
        assert re.search("@[0-9a-f]{40}$", step["uses"]) if "uses" in step else "${{" not in step["run"]


@pytest.mark.downloads
@pytest.mark.timeout(900)
def test_the_steps_verify_a_good_change_and_refuse_a_breaking_one(tmp_path, github):
    fixed = sample.RATINGS.replace(
        "    return round", "    if not values:\n        return 0\n    return round"
    )
    # Python must not take these for its own modules, or for Remend's.
    names = ["venv.py", "pip/__main__.py", "pip/__init__.py", "bot/__init__.py", "pydantic.py"]
    files = sample.FILES | dict.fromkeys(names, "raise SystemExit('imported from the checkout')\n")
    cache = tmp_path / "cache"

    job = Job(tmp_path / "job", github.create_repo("acme/shop", files, private=True))
    job.env["PYTHONPATH"] = str(job.workspace)
    job.pull_request({"shop/ratings.py": fixed, "tests/test_no_reviews.py": sample.NEW_TEST})
    code, log, outputs = job.run_action(cache)
    assert (code, outputs, workflow_commands(log)) == (0, {"outcome": "verified"}, []), log
    assert job.summary.startswith("### ✅ Verified") and not job.git("status", "--short")

    shutil.move(tmp_path / "job", tmp_path / "first-job")
    job = Job(tmp_path / "job", github.create_repo("acme/store", files, private=True))
    job.env["PIP_NO_INDEX"] = "1"  # Only the cache can give it the install.
    job.pull_request({"shop/ratings.py": sample.RATINGS.replace(", 1)", ", 2)")})
    code, log, outputs = job.run_action(cache)
    assert (code, outputs) == (1, {"outcome": "unverified"}), log
    assert "test_average" in job.summary and "test_average" in workflow_commands(log)[0]


@pytest.fixture
def actionlint(pytestconfig):
    """From conda-forge, by the script with which Remend fetches toolchains."""
    folder = pytestconfig.cache.mkdir("actionlint")
    program = folder / "prefix/bin/actionlint"
    if not program.exists():
        fetch = [sys.executable, "-P", ROOT / "agents/environments/install/conda.py", "actionlint"]
        env = {**os.environ, "REMEND_CHANNEL": "conda-forge"}
        subprocess.run([*fetch, folder / "prefix", folder / "index", "--alone"], env=env, check=True)
    return program


@pytest.mark.downloads
def test_actionlint_passes_the_manuals_workflows(tmp_path, actionlint):
    """Each is checked as printed, and with the action as a local one, whose inputs actionlint then knows."""
    workflows = re.findall(r"```yaml\n(name:.*?)```", (ROOT / "docs/integrations.md").read_text(), re.DOTALL)
    folder = tmp_path / ".github/workflows"
    folder.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    for number, workflow in enumerate(workflows):
        assert "OWNER/NAME@main" in workflow
        (folder / f"printed-{number}.yml").write_text(workflow)
        (folder / f"local-{number}.yml").write_text(workflow.replace("OWNER/NAME@main", "./"))
    done = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True)
    assert workflows and (done.returncode, done.stdout + done.stderr) == (0, "")
