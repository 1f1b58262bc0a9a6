"""Runs the model in REMEND_MODEL on real bugs, and checks each result against the upstream tests.

    python -m benchmarks.evaluate TASKS CLONES OUT

TASKS is a bugs table (.tsv) or SWE-bench instances (.json, .jsonl). CLONES holds a git directory for each
repository, as `owner+name`. OUT gets results.jsonl, predictions.jsonl for the SWE-bench harness, and each
run's journal. Run the same command again to go on after an interruption.

With --predictions no model runs. The patches in that file are judged in the same way, into OUT/grades.jsonl.
"""

import argparse
import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import yaml
from rich.console import Console
from rich.progress import track

from agents.errors import InputError
from benchmarks.evaluate.cases import Case, read_cases
from benchmarks.evaluate.judge import grade_diff
from benchmarks.evaluate.trial import attempt
from bot.config.assembly import make_models, make_redactor
from bot.config.logs import configure_logging
from bot.config.settings import load_settings


def arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--issues", type=Path, default=Path(__file__).parent / "issues", help="for a bugs table"
    )
    parser.add_argument("--configs", type=Path, help="YAML that maps owner/name to the keys of remend.yml")
    parser.add_argument("--only", default="", help="only the tasks whose id holds this text")
    parser.add_argument("--workflow", choices=["staged", "solo"])
    parser.add_argument(
        "--as-check", action="store_true", help="show the upstream test failing in CI, not the issue"
    )
    parser.add_argument("--reply", help="then give this to the patch agent as feedback")
    parser.add_argument("--predictions", type=Path, help="judge these patches, in SWE-bench's JSON Lines")
    parser.add_argument("--cache", type=Path, help="a cache of installs that runs share; default: OUT/cache")
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> None:
    args, settings = arguments(argv), load_settings(log_level="warning")
    configure_logging(settings, make_redactor(settings))
    configs = yaml.safe_load(args.configs.read_bytes()) if args.configs else {}
    args.out = args.out.absolute()
    args.cache = args.cache.absolute() if args.cache else args.out / "cache"
    args.out.mkdir(parents=True, exist_ok=True)
    if args.predictions:
        _grade_predictions(args, configs)
    else:
        _repair(args, configs, make_models(settings).default)


def _cases_left(args: argparse.Namespace, finished: list[dict]) -> list[Case]:
    done = {row["instance_id"] for row in finished}
    cases = read_cases(args.tasks, args.issues)
    return [case for case in cases if args.only in case.id and case.id not in done]


def _find_clones(folder: Path, cases: list[Case]) -> dict[str, Path]:
    clones = {case.repo: folder / case.repo.replace("/", "+") for case in cases}
    if missing := [str(path) for path in clones.values() if not path.is_dir()]:
        raise InputError(f"there is no clone at {', '.join(missing)}")
    return clones


def _grade_predictions(args: argparse.Namespace, configs: dict) -> None:
    diffs = {row["instance_id"]: row["model_patch"] or "" for row in _read(args.predictions)}
    if not diffs:
        raise InputError(f"there are no predictions in {args.predictions}")
    grades = _read(args.out / "grades.jsonl")
    cases = [case for case in _cases_left(args, grades) if case.id in diffs]
    clones = _find_clones(args.clones, cases)
    for case in track(cases, "Judging", console=Console(stderr=True)):
        grade = grade_diff(case, clones[case.repo], args.cache, configs.get(case.repo, {}), diffs[case.id])
        grades.append({"instance_id": case.id, **asdict(grade)})
        _write(args.out / "grades.jsonl", grades)
    for row in grades:
        print(row["instance_id"], row["upstream_passes"], *row["upstream_failures"], sep="\t")


def _repair(args: argparse.Namespace, configs: dict, model: object) -> None:
    out = args.out
    results = _read(out / "results.jsonl")
    cases = _cases_left(args, results)
    clones = _find_clones(args.clones, cases)
    for case in track(cases, "Repairing", console=Console(stderr=True)):
        config = configs.get(case.repo, {}) | ({"workflow": args.workflow} if args.workflow else {})
        results.append(attempt(case, clones[case.repo], out, args.cache, config, args.as_check, args.reply))
        predictions = [
            {
                "instance_id": r["instance_id"],
                "model_name_or_path": f"remend/{model}",
                "model_patch": r["model_patch"],
            }
            for r in results
        ]
        _write(out / "predictions.jsonl", predictions)
        _write(out / "results.jsonl", results)
    _report(results)


def _read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def _write(path: Path, rows: list[dict]) -> None:
    """Whole or not at all, whenever the interruption comes."""
    draft = path.with_suffix(".draft")
    draft.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    draft.replace(path)


def _report(results: list[dict]) -> None:
    columns = ("instance_id", "outcome", "upstream_passes", "model_calls", "tokens", "cost_usd", "seconds")
    for row in [dict(zip(columns, columns, strict=True)), *results]:
        print("\t".join(str(row[column]) for column in columns))
    verified = Counter(result["upstream_passes"] for result in results if result["outcome"] == "verified")
    print(
        f"\n{verified.total()} of {len(results)} verified. Of those, the upstream test passes on"
        f" {verified[True]}, fails on {verified[False]}, and could not be run on {verified[None]}."
    )


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
