"""Bun, as a package manager and as a test runner."""

import json

import pytest

from agents.environments.discovery.runners import narrowed
from agents.environments.ecosystems import SelectedTests, bun
from agents.environments.explanation import explain_suite
from agents.environments.tree_folder import Folder
from tests.support.environments import changed, needs, statuses
from tests.support.projects import BUN, package

LOCK = {"bun.lock": BUN.files["bun.lock"]}


def scripted(**scripts):
    return {"package.json": package(scripts=scripts)}


@pytest.mark.parametrize(
    ("files", "install", "test"),
    [
        (LOCK | scripted(test="biome check && bun test --bail src"), "bun install", "bun test src"),
        (LOCK | scripted(test="bun run unit", unit="bunx vitest run"), "bun install", "vitest run"),
        (LOCK | scripted(test="bun scripts/check.ts"), "bun install", "bun run test"),
        (LOCK | scripted() | BUN.reproducer, "bun install", "bun test"),
        ({"bun.lockb": ""} | scripted(test="jest"), "bun install --no-save", "jest"),
        (scripted(test="bun test"), "bun install --no-save", "bun test"),
        ({"yarn.lock": ""} | scripted(test="bun test"), "yarn install", "bun test"),
        (LOCK | {"package-lock.json": "{}"} | scripted(test="jest"), "npm install", "jest"),
        (scripted(test="npm run test:bun && jest", **{"test:bun": "bun test"}), "npm install", "jest"),
    ],
)
def test_the_package_manager_and_the_runner_are_found_separately(environment_of, files, install, test):
    environment = environment_of(files)
    found = {part.name: part.value for part in explain_suite(environment, *environment.suites()).parts}
    assert (found["install"], found["test"]) == (install, test)


def test_a_command_gets_the_install_of_the_nearest_project(environment_of):
    files = scripted(test="jest") | {"a.js": ""} | BUN.under("api").files
    environment = environment_of(files)

    def ecosystems(command):
        spec = environment.discovery.spec_for_command(command, environment.baseline)
        return [project.ecosystem.name for project in spec.projects]

    assert ecosystems("npx jest a.js") == ["Node"]
    assert ecosystems("npx tsc api/calc.ts") == ["Bun"]


def test_a_change_is_also_judged_by_the_baselines_runner_script_and_settings(environment_of):
    files = LOCK | scripted(test="bun scripts/check.ts") | {"scripts/check.ts": "old", "bunfig.toml": "old"}
    environment = environment_of(files)
    tree = changed(environment, {"scripts/check.ts": "new", "bunfig.toml": "new"})
    assert environment.discovery.with_baseline_runner(tree) == changed(environment, {})


def test_narrowing_keeps_options_and_their_values(environment_of):
    environment = environment_of(BUN.files)
    selection = SelectedTests(Folder(environment.repository, environment.baseline), ("test/two.test.ts",))
    command = narrowed("bun test --preload ./setup.ts --timeout=9 src", selection)
    assert command == "bun test ./test/two.test.ts --preload ./setup.ts --timeout=9"


@pytest.mark.parametrize(
    ("totals", "count"),
    [("", 1), (" 1 pass\n 0 fail\n", 1), (" 2 pass\n 0 fail\n", 0), (" 1 pass\n 1 fail\n", 0)],
    ids=["stopped", "complete", "hidden pass", "hidden failure"],
)
def test_output_counts_only_if_it_adds_up(totals, count):
    output = f"bun test v1.2.0\n\na.test.ts:\n(pass) one [1.00ms]\n\n{totals}"
    assert len(bun.BunTest().read_output(output)) == count


@pytest.mark.downloads
@needs("node", "npm")
def test_a_workspace_is_installed_tested_and_locked_again(environment_of):
    tests = """import { describe, expect, test } from "bun:test";
import { second } from "lib";
describe("time", () => {
  test("passes", () => expect(second).toBe(1000));
  test("fails", () => expect(second).toBe(1));
  test.skip("is skipped", () => {});
  test.each([...Array(30).keys()])("row %d", () => {});  // with so many, Bun lists failures twice
});
"""
    app = {"name": "app", "scripts": {"test": "bun test"}, "dependencies": {"lib": "workspace:*"}}
    files = LOCK | {
        "package.json": package(workspaces=["app", "lib"]),
        "lib/package.json": package(name="lib", dependencies={"ms": "2.1.2"}),
        "lib/index.ts": 'import ms from "ms"; export const second = ms("1s");',
        "app/package.json": json.dumps(app),
        "app/a.test.ts": tests,
        "app/b.test.ts": 'import "./absent";',
    }
    environment = environment_of(files)
    result = environment.run_suite(environment.baseline, *environment.suites(["app/a.test.ts"]))
    assert {name: status for name, status in statuses(result).items() if "row" not in name} == {
        "app/a.test.ts > time > passes": "passed",
        "app/a.test.ts > time > fails": "failed",
        "app/a.test.ts > time > is skipped": "skipped",
        "app/b.test.ts": "error",
    }
    messages = {case.status: case.message for case in result.cases}
    assert "Received: 1000" in messages["failed"]
    assert "./absent" in messages["error"]

    app["dependencies"]["is-number"] = "7.0.0"
    tree = environment.relock(changed(environment, {"app/package.json": json.dumps(app)}))
    assert b'["is-number@7.0.0", "", ' in environment.repository.read(tree, "bun.lock").content
    assert environment.test(tree, "cd app && bun -e 'require(\"is-number\")'").exit_code == 0
