"""Scores triage on labelled CI logs: python -m benchmarks.triage FOLDER [--large MB] [--verbose]

FOLDER holds the logs and `labels.jsonl`. A label counts as held when its text is in the excerpt, white
space and the direction of slashes aside.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from agents.reports.excerpt import MAX_EXCERPT
from agents.reports.paths import tidy
from agents.reports.triage import triage_file

INFRASTRUCTURE = ("infra_network", "permission_or_secret")
CODE = ("test_assertion", "test_setup_error", "snapshot_diff", "compile_error", "type_error", "lint_error")


def plain(text: str) -> str:
    return " ".join(re.sub(r"\x1b\[[\d;]*m", "", text).replace("\\", "/").split())


def wanted(label: dict) -> Iterator[tuple[str, list[str]]]:
    """Each labelled item: its kind, and the spellings that count."""
    for test in label["tests"]:
        yield "tests", [re.split(r"::| > | › ", test)[-1]]  # runners print the outer names apart
    for path in {re.sub(r":\d+$", "", location) for location in label["locations"]}:
        yield "files", [tidy(path)]
    for signal in label.get("required_signals", []):
        if signal["importance"] == "critical":
            value = signal.get("value") or signal["file"]
            if signal["type"] == "exit_code" and value.isdigit():
                value = f"exit code {value}"
            yield "signals", [value, *signal.get("aliases", [])]


def score(folder: Path, labels: list[dict], verbose: bool) -> None:
    total, in_excerpt, in_tail, verdicts = Counter(), Counter(), Counter(), Counter()
    for label in labels:
        log = folder / label["log"]
        triage = triage_file(log)
        excerpt, tail = plain(triage.excerpt), plain(log.read_text(errors="replace")[-MAX_EXCERPT:])
        for kind, spellings in wanted(label):
            held = any(plain(text) in excerpt for text in spellings)
            total.update([kind, "all"])
            in_excerpt.update([kind, "all"] * held)
            in_tail.update([kind, "all"] * any(plain(text) in tail for text in spellings))
            if verbose and not held:
                print(f"missed in {log.name}: {spellings[0]}")
        if label["tests"] or label["category"] in CODE:
            verdicts.update(code=1, wrongly_unfixable=not triage.fixable)
        elif label["category"] in INFRASTRUCTURE:
            verdicts.update(infrastructure=1, recognised=not triage.fixable)
    print(f"{'':8} {'labelled':>8} {'excerpt':>8} {'last 8,000':>11}")
    for kind in ("tests", "files", "signals", "all"):
        count = total[kind] or 1
        print(f"{kind:8} {total[kind]:8} {in_excerpt[kind] / count:8.1%} {in_tail[kind] / count:11.1%}")
    print(f"Failing tests or code called unfixable: {verdicts['wrongly_unfixable']} of {verdicts['code']}")
    print(f"Infrastructure failures recognised: {verdicts['recognised']} of {verdicts['infrastructure']}")


def speed(logs: list[Path]) -> None:
    def once() -> float:
        start = time.process_time()
        for log in logs:
            triage_file(log)
        return time.process_time() - start

    seconds = min(once() for _ in range(5))
    megabytes = sum(log.stat().st_size for log in logs) / 1e6
    print(f"{len(logs)} logs, {megabytes:.1f} MB: {megabytes / seconds:.1f} MB a CPU second")


def large(logs: list[Path], megabytes: int) -> None:
    """The worst case: all the logs over and over, as the output of one step."""
    text = b"".join(log.read_bytes() for log in logs if log.read_bytes()[:200].count(b"\t") < 2)
    text = re.sub(
        rb"##\[group\]Run|Process completed|Post job|Cleaning up|Current runner|Complete job", b"", text
    )
    with tempfile.NamedTemporaryFile(suffix=".log") as file:
        while file.tell() < megabytes * 1e6:
            file.write(text)
        file.flush()
        subprocess.run([sys.executable, "-m", "bot", "triage", file.name], check=True, capture_output=True)
        size, used = file.tell() / 1e6, resource.getrusage(resource.RUSAGE_CHILDREN)
    rate = size / (used.ru_utime + used.ru_stime)
    print(f"One step of {size:.0f} MB: {rate:.1f} MB a CPU second, {used.ru_maxrss / 1e3:.0f} MB of memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", type=int, metavar="MB", help="also time one log of this size")
    parser.add_argument("--verbose", action="store_true", help="list what was missed")
    args = parser.parse_args()
    labels = [json.loads(line) for line in (args.folder / "labels.jsonl").read_text().splitlines()]
    logs = [args.folder / label["log"] for label in labels]
    score(args.folder, labels, args.verbose)
    speed(logs)
    if args.large:
        large(logs, args.large)


if __name__ == "__main__":
    main()
