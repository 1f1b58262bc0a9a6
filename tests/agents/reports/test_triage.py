import gzip
import json
import os
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.errors import InputError
from agents.reports.log_lines import BLOCK_BYTES, clean_blocks
from agents.reports.triage import combine, triage_cases, triage_file, triage_log, triage_text
from agents.text.redaction import Redactor
from bot.cli import main

EXIT = "##[error]Process completed with exit code 1."
FAILING = "FAILED tests/test_a.py::test_a - assert 1 == 2"
OFFLINE = "curl: (6) Could not resolve host: example.com"
CANCELLED = "##[error]The operation was canceled."


def step(script, *output):
    return [
        f"##[group]Run {script}",
        f"\x1b[36;1m{script}\x1b[0m",
        "shell: bash -e {0}",
        "##[endgroup]",
        *output,
    ]


def job(*steps, name="test", prefix="", ending="\n"):
    lines = ["Current runner version: '2.3'", f"Complete job name: {name}"]
    lines += [line for each in steps for line in each] + ["Post job cleanup.", "error: could not lock config"]
    return "".join(f"{prefix}2026-01-02T03:04:05.1234567Z {line}{ending}" for line in lines)


def failed(*output):
    return triage_text(job(step("make", *output, EXIT)))


@pytest.mark.parametrize(
    "style", [{}, {"ending": "\r\n"}, {"ending": "\r"}, {"prefix": "test (3.12)\tRun tests\t"}]
)
def test_only_the_failed_step_is_shown_without_timestamps_or_colour(style):
    log = job(step("pip install .", "ok"), step("pytest -q", f"\x1b[31m{FAILING}\x1b[0m", EXIT), **style)
    triage = triage_text("\ufeff" + log)
    assert triage.excerpt == f"Job: test\nRun pytest -q\n{FAILING}\n{EXIT}"
    assert triage.command == "pytest -q"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_no_line_of_a_large_log_is_cut_between_blocks(ending):
    lines = [FAILING] * (3 * BLOCK_BYTES // len(FAILING))
    blocks = clean_blocks([ending.join(lines).encode()])
    assert "".join(blocks).split("\n")[1:] == lines


def test_the_size_of_the_chunks_does_not_matter():
    data = job(step("pytest", "é" * 50, FAILING, EXIT)).encode()
    assert triage_log(data[i : i + 1] for i in range(len(data))) == triage_log([data])


@pytest.mark.parametrize(
    ("line", "kind", "rerun"),
    [
        (OFFLINE, "network", True),
        ("npm error code ECONNRESET", "network", True),
        ('a.go:5:2: example.com/m@v1: Get "https://example.com/m": i/o timeout', "network", True),
        ("OSError: [Errno 28] No space left on device", "runner", True),
        ("##[error]The runner has received a shutdown signal.", "runner", True),
        ("##[error]Input required and not supplied: token", "secret", False),
        ("gh: Resource not accessible by integration (HTTP 403)", "permission", False),
    ],
)
def test_infrastructure_failures_get_no_patch(line, kind, rerun):
    triage = failed(line)
    assert (triage.fixable, triage.kind, triage.rerun) == (False, kind, rerun)
    assert line in triage.excerpt


@pytest.mark.parametrize(
    "output",
    [
        ["WARNING: Retrying (Retry(total=4)) after 'Connection reset'", "ERROR: No matching distribution"],
        [OFFLINE, "a.c:1:1: error: expected ';'"],
        ["FAILED tests/test_api.py::test_login - HTTPError: 403 Forbidden"],
        ["ModuleNotFoundError: No module named 'x'", "FileNotFoundError: a.txt"],
        ["AssertionError: got 503 Service Unavailable"],
        ["curl: (7) Failed to connect to localhost port 8000"],
        ["✓ retries on ECONNRESET", "error: something else"],
        [OFFLINE, "ERROR: Coverage failure: total of 61 is less than fail-under=76"],
    ],
)
def test_talk_of_infrastructure_does_not_hide_a_fault_in_the_code(output):
    assert failed(*output).fixable


def test_a_test_that_blames_the_network_is_fixable_and_worth_a_rerun():
    triage = failed("--- FAIL: TestGet (9s)", "    get_test.go:7: net/http: TLS handshake timeout")
    assert (triage.fixable, triage.rerun) == (True, True)
    assert not failed(FAILING).rerun


def test_errors_in_steps_that_passed_are_ignored():
    lint = step("lint || true", "##[error]a.py:1:1: E501 Line too long")
    cache = ["##[group]Run actions/cache@v4", "with:", "##[endgroup]", "##[error]503 Service Unavailable"]
    triage = triage_text(job(lint, cache, step("make", "ERROR: the docs are stale", EXIT)))
    assert [failure.message for failure in triage.failures] == ["ERROR: the docs are stale"]


def test_a_step_that_fails_afterwards_does_not_hide_the_cause():
    assert triage_text(job(step("pytest", FAILING, EXIT), step("upload", OFFLINE, EXIT))).fixable


def test_a_cancelled_sibling_gives_way_to_the_real_failure():
    logs = [
        job(step("pytest", "..", CANCELLED), name="3.11"),
        job(step("pytest", FAILING, EXIT), name="3.12"),
    ]
    assert triage_text(logs[0]).kind == "cancelled"
    assert combine([triage_text(log) for log in logs]) == triage_text("".join(logs)) == triage_text(logs[1])


def test_a_matrix_adds_up_to_its_distinct_failures():
    other = failed("FAILED tests/test_b.py::test_b - KeyError")
    triage = combine([*[failed(FAILING)] * 12, failed(OFFLINE), other])
    assert [failure.path for failure in triage.failures] == ["tests/test_a.py", "tests/test_b.py"]
    assert triage.excerpt.count("test_a ") == triage.excerpt.count("test_b ") == 1


def test_a_job_that_only_mirrors_the_others_does_not_make_them_fixable():
    assert combine([failed(), failed(OFFLINE)]).kind == "network"


def test_a_green_test_report_does_not_hide_the_logs_cause():
    assert combine([triage_cases([]), failed(OFFLINE)]).kind == "network"


def test_the_fingerprint_follows_the_failure_and_not_the_run():
    def fingerprint(line, message):
        return failed("--- FAIL: TestA (0.1s)", f"    a_test.go:{line}: {message}").fingerprint

    first = fingerprint(3, "got 1 from <0x7f01> in /tmp/a1/x after 1.5s")
    assert first == fingerprint(9, "got 1 from <0x7abc> in /tmp/b2/x after 2.25s")
    assert first != fingerprint(3, "got 2 from <0x7f01> in /tmp/a1/x after 1.5s")


def test_paths_are_mapped_onto_the_repository():
    triage = failed(r"C:\build\Src\a.c(3): error C2065: no", "/opt/lib/b.c:1:1: error: no")
    assert [(f.path, f.line) for f in triage.in_repository(["src/a.c"]).failures] == [
        ("src/a.c", 3),
        (None, None),
    ]


def test_secrets_reach_no_field():
    token = "ghp_" + "a1" * 18
    long = "x " * 135 + token + " y" * 300
    log = job(
        step(f"deploy {token}", "DB_PASSWORD=hunter2222", long, f"{FAILING} our-own-value {long}", EXIT)
    )
    text = triage_text(log, Redactor(["our-own-value"])).model_dump_json()
    assert not any(secret in text for secret in ("ghp_", "a1a1", "hunter2", "our-own-value"))


def test_one_noisy_file_does_not_crowd_out_the_others():
    lines = [f"a.py:{n}: error: Function {'x' * 60} is wrong" for n in range(1, 300)]
    triage = failed(*lines[:200], "b.py:1: error: Also wrong", *lines[200:])
    assert "b.py:1" in triage.excerpt
    assert len(triage.excerpt) <= 8000


@pytest.mark.parametrize("filler", [b"compiling " * 20 + b"\n", b"no line break "], ids=["lines", "one line"])
def test_a_failure_deep_in_a_long_log_is_found_in_bounded_memory(filler):
    noise = [filler * (1_000_000 // len(filler))] * 6
    tracemalloc.start()
    triage = triage_log([*noise, f"\n{FAILING}\n".encode(), *noise])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert FAILING in triage.excerpt
    assert peak < 12_000_000


PIECES = [
    FAILING,
    EXIT,
    CANCELLED,
    "##[group]Run x",
    "##[endgroup]",
    "  ● a",
    "--- FAIL: T",
    "\n",
    "\r",
    "\0",
    "\t",
]


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=20), max_size=30))
def test_any_text_gives_a_result_or_a_clear_error(pieces):
    try:
        assert len(triage_text("\n".join(pieces)).excerpt) <= 8000
    except InputError as error:
        assert "empty" in str(error) or "binary" in str(error)


def test_the_command_prints_json_for_a_junit_report(tmp_path, capsys):
    report = tmp_path / "report"
    report.write_text(
        '<testsuite><testcase classname="a" name="b"><failure message="no"/></testcase></testsuite>'
    )
    assert main(["triage", str(report), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["fixable"]
    assert printed["failures"] == [{"path": None, "line": None, "test": "a::b", "message": "no"}]
    assert printed["excerpt"] == "FAILED a::b\nno"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        "passed für ✓\r\n" * 20_000 + f"{FAILING} für ✓\r\n",
        '<?xml version="1.0" encoding="utf-8"?>\r\n'
        '<testsuite><testcase name="für"><failure message="✓"/></testcase></testsuite>',
    ],
    ids=["log", "report"],
)
def test_a_file_that_powershell_saved_reads_like_a_clean_one(tmp_path, text, encoding):
    (tmp_path / "clean").write_bytes(text.encode())
    (tmp_path / "saved").write_bytes(text.encode(encoding))
    triage = triage_file(tmp_path / "saved")
    assert triage == triage_file(tmp_path / "clean")
    assert "✓" in triage.failures[0].message


def test_the_command_explains_in_words(tmp_path, capsys):
    (tmp_path / "log").write_text(OFFLINE)
    assert main(["triage", str(tmp_path / "log")]) == 0
    assert "A re-run could help." in capsys.readouterr().out


def test_the_command_prints_utf_8_in_an_ascii_locale(tmp_path):
    (tmp_path / "log").write_text(f"{FAILING} für ✓", encoding="utf-8")
    command = [sys.executable, "-m", "bot", "triage", tmp_path / "log"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "für ✓" in printed.decode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b" \n", "empty"),
        (gzip.compress(b"log", mtime=0), "gzip"),
        (b"\x7fELF" + bytes(200), "binary"),
        (b"<testsuite><", "XML"),
    ],
)
def test_the_command_names_what_is_wrong_with_its_input(tmp_path, capsys, content, cause):
    if content is not None:
        (tmp_path / "log").write_bytes(content)
    assert main(["triage", str(tmp_path / "log")]) == 2
    assert cause in capsys.readouterr().err.replace(str(tmp_path), "")
