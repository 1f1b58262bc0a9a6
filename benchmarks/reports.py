"""Reads every report in a list: python -m benchmarks.reports FOLDER/reports.tsv

The list has the columns `file` and `contents`, which gives the counts to expect or says "malformed".
"""

import argparse
import csv
import json
import re
from pathlib import Path

from agents.errors import InputError
from agents.reports.finding_readers import read_findings
from agents.reports.junit import read_junit


def check(path: Path, contents: str) -> tuple[bool, str]:
    data = path.read_bytes()
    try:
        if path.suffix == ".xml":
            cases = read_junit(data, path.name)
            read = f"{len(cases)} cases, {sum(case.failed for case in cases)} failing"
            return read == contents, read
        findings = read_findings(data, path.name)
    except InputError as error:
        return "malformed" in contents, str(error)
    results = [result for run in json.loads(data)["runs"] for result in run["results"]]
    statuses = [[s.get("status", "accepted") for s in result.get("suppressions", [])] for result in results]
    suppressed = sum("accepted" in each for each in statuses)
    expected = sum(map(int, re.findall(r"(\d+) results", contents)))
    return len(findings) + suppressed == expected, f"{len(findings)} findings, {suppressed} suppressed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path)
    listed = parser.parse_args().list
    rows = list(csv.DictReader(listed.read_text().splitlines(), delimiter="\t"))
    right = 0
    for row in rows:
        agrees, read = check(listed.parent / row["file"], row["contents"])
        right += agrees
        print(f"{'ok' if agrees else 'WRONG':5} {row['file']:40} {read}")
    print(f"{right} of {len(rows)} read as listed, or refused where malformed")


if __name__ == "__main__":
    main()
