"""Has real changes reviewed as pull requests, by REMEND_MODEL, and keeps each review to be read.

    python -m benchmarks.reviews CLONES OWNER/NAME COMMIT... --out DIR
    python -m benchmarks.reviews CLONES --patches FILE.jsonl [--seed N] [--each N] [--limit N] --out DIR

The second form draws patches that agents wrote, as many unresolved as resolved, and shuffles them. Each row
has an `instance_id`, `repo`, `base_commit`, `problem_statement`, `patch` and `resolved`. The model is shown
the statement and the patch, in a repository with no later history.

Each case gets a folder with the review as posted, its journal, and findings.json. None of them holds the
label, so they can be judged blind. A case with findings.json is not reviewed again. Once every case has one,
summary.tsv puts the counts beside the labels.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from agents.journal import Run
from agents.workspace.repository import Repository
from benchmarks.evaluate.trial import TIMEOUT_SECONDS
from benchmarks.merge_clones import find_clone
from bot.config.remend_yml import PATHS
from bot.demo.github import StandIn
from bot.demo.harness import Harness, settings_for
from bot.jobs.thread import load_state
from bot.render.run_kinds import view_of
from merge import git

FINDINGS = "findings.json"


@dataclass(frozen=True)
class ReviewCase:
    """All that a review is given."""

    name: str
    repo: str
    base: str
    description: str
    make_head: Callable[[Repository], str]
    """Puts the change's commit in a repository that has the base, and returns its id."""


def commit_case(clones: Path, repo: str, commit: str) -> ReviewCase:
    folder = find_clone(clones, repo).folder
    log = git.run(folder, "log", "-1", "--format=%H%n%P%n%s%n%b", commit).stdout.decode(errors="replace")
    head, parents, message = log.split("\n", 2)

    def fetch(repository: Repository) -> str:
        repository.git("fetch", "--quiet", "--no-tags", str(folder), f"{head}:refs/imported")
        return head

    return ReviewCase(commit, repo, parents.split()[0], message, fetch)


def patch_case(number: int, row: dict[str, Any]) -> ReviewCase:
    name, base = f"{number:02}-{row['instance_id']}", row["base_commit"]
    commit = partial(commit_patch, base=base, patch=row["patch"])
    return ReviewCase(name, row["repo"], base, row["problem_statement"], commit)


def commit_patch(repository: Repository, base: str, patch: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        repository.git("read-tree", base, env=env)
        repository.git("apply", "--cached", stdin=patch.removesuffix("\n").encode() + b"\n", env=env)
        tree = repository.line("write-tree", env=env)
    return repository.commit(tree, [base], "Fix the issue", "contributor", "contributor@example.com")


def draw(rows: list[dict[str, Any]], each: int, seed: int) -> list[dict[str, Any]]:
    """`each` unresolved rows and as many resolved ones, shuffled."""
    chance, drawn = random.Random(seed), []
    for resolved in (False, True):
        pool = [row for row in rows if row["resolved"] == resolved]
        if len(pool) < each:
            raise SystemExit(f"only {len(pool)} patches are {'resolved' if resolved else 'unresolved'}")
        drawn += chance.sample(pool, each)
    chance.shuffle(drawn)
    return drawn


def review(case: ReviewCase, clones: Path, out: Path, config: dict[str, Any] | None) -> str:
    """Review one case, and save what came of it. Returns the first line that was posted."""
    title, _, body = case.description.strip().partition("\n")
    with (
        tempfile.TemporaryDirectory() as scratch,
        StandIn(Path(scratch, "github")) as github,
        Harness(github, settings_for(github, Path(scratch), cache_dir=out / "cache")) as harness,
    ):
        repo = github.import_repo(case.repo, find_clone(clones, case.repo).folder, case.base)
        repo.move("topic", case.make_head(repo.git), "maintainer")
        if config:
            repo.push("main", {PATHS[0]: yaml.safe_dump(config)}, "Configure Remend")
        pull = repo.open_pull("topic", title.strip()[:256], body)
        pull.comment("@remend review")
        harness.settle(TIMEOUT_SECONDS)
        store = harness.server.store
        state = load_state(store, store.state(f"{repo.id}#{pull.number}"))
        runs = [Run.load(store.journal(record.run)) for record in state.runs] if state else []
    posts = [post.body for post in (*pull.reviews, *pull.bot_comments)]
    posts += [f"`{comment.path}:{comment.line}`\n\n{comment.body}" for comment in pull.review_comments]
    folder = out / case.name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "review.md").write_text("\n\n---\n\n".join(posts))
    for run in [run for run in runs if run.task.review][-1:]:
        (folder / "journal.jsonl").write_text("".join(f"{each.model_dump_json()}\n" for each in run.entries))
        if view_of(run).result:
            (folder / FINDINGS).write_text(json.dumps(findings_of(run), indent=2))
    return "".join(posts[:1]).partition("\n")[0].removeprefix("### ")


def findings_of(run: Run) -> dict[str, Any]:
    view, findings = view_of(run), []
    for concern in view.concerns:
        finding = concern.model_dump(include={"path", "line", "text", "kind", "harm", "command"})
        finding |= {"test_fails": bool(concern.test), "passes_on_old_code": concern.regression}
        if test := concern.test:
            finding |= {"test": test.diff, "output": test.output}
        findings.append(finding)
    return {
        "headline": view.status.headline,
        "evidence": run.task.review.evidence.outcome,
        "reasons": view.answer,
        "model_calls": run.usage.calls,
        "tokens": run.usage.tokens,
        "findings": findings,
    }


def summary(cases: list[ReviewCase], labels: list[bool], out: Path) -> str:
    """Whether a failing test shows a real defect is for a reader to judge."""
    lines = ["case\tresolved\tfindings\twith a failing test\tmodel calls\ttokens"]
    for case, resolved in zip(cases, labels, strict=True):
        saved = json.loads((out / case.name / FINDINGS).read_text())
        failing = sum(finding["test_fails"] for finding in saved["findings"])
        cells = case.name, resolved, len(saved["findings"]), failing, saved["model_calls"], saved["tokens"]
        lines.append("\t".join(map(str, cells)))
    return "\n".join(lines) + "\n"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path, help="a folder of clones")
    parser.add_argument("repo", nargs="?", metavar="OWNER/NAME")
    parser.add_argument("commits", nargs="*", metavar="COMMIT")
    parser.add_argument("--patches", type=Path, metavar="FILE")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=12, help="how many unresolved, and how many resolved")
    parser.add_argument("--limit", type=int, help="stop after this many reviews")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="these cases, counted from 1")
    parser.add_argument("--configs", type=Path, help="YAML that maps owner/name to the keys of remend.yml")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args(argv)
    if bool(args.patches) == bool(args.commits):
        parser.error("give either commits or --patches")
    out, rows = args.out.resolve(), []
    if args.patches:
        with args.patches.open(encoding="utf-8-sig") as table:
            rows = draw([json.loads(line) for line in table if line.strip()], args.each, args.seed)
    cases = [patch_case(number, row) for number, row in enumerate(rows, 1)]
    cases += [commit_case(args.clones, args.repo, commit) for commit in args.commits]

    def is_done(case: ReviewCase) -> bool:
        return (out / case.name / FINDINGS).exists()

    configs = yaml.safe_load(args.configs.read_bytes()) if args.configs else {}
    chosen = [case for number, case in enumerate(cases, 1) if not args.only or number in args.only]
    for case in [case for case in chosen if not is_done(case)][: args.limit]:
        print(f"{case.name}: {review(case, args.clones, out, configs.get(case.repo))}", flush=True)
    print(f"{sum(map(is_done, cases))} of {len(cases)} cases are done.")
    if rows and all(map(is_done, cases)):
        (out / "summary.tsv").write_text(summary(cases, [row["resolved"] for row in rows], out))


if __name__ == "__main__":
    main()
