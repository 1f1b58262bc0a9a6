"""Tells what builds and test runs leave behind from what belongs in a patch, with or without a .gitignore."""

import re
from collections.abc import Collection

from agents.project.manifests import marks_project
from agents.project.paths import is_fixture
from agents.project.shell import every_call


def _any_of(patterns: str) -> re.Pattern[str]:
    """Compile whitespace-separated regular expressions into one that matches any of them."""
    return re.compile("|".join(patterns.split()))


_CACHE_FOLDER = _any_of(r"""
    __pycache__ \.\w+_cache \.hypothesis \.tox \.nox \.eggs .*\.egg-info .*\.dist-info \.benchmarks htmlcov
    \.ipynb_checkpoints node_modules \.nyc_output \.next \.nuxt \.turbo \.vite \.parcel-cache \.svelte-kit
    \.cache \.gradle \.kotlin CMakeFiles \.deps \.libs autom4te\.cache test-results test-reports
    playwright-report
""")
_CACHE_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt")
# Source folders have these names too, so they count only at the top of a project.
_BUILD_FOLDER = _any_of(r"_?build build[-_].* cmake-build-.* dist target out obj coverage Testing")
_CACHE_FILE = _any_of(r"""
    .*\.(py[co]|gcda|gcno|profraw|tsbuildinfo|snap\.new|pending-snap) \.coverage(\..*)? \.eslintcache
    \.testmondata.* \.dmypy\.json
""")
# Test data has these names too.
_OUTPUT_FILE = _any_of(r"""
    .*\.(class|o|so|gcov|profdata|prof|orig|rej|log|pid|db|sqlite3?) coverage\.(xml|json|out|lcov) cover\.out
    lcov\.info nohup\.out CMakeCache\.txt cmake_install\.cmake CTestTestfile\.cmake
""")
_OUTPUT_CONTENT = re.compile(
    rb"\x7fELF|\xcf\xfa\xed\xfe|!<arch>\n|mode: (set|count|atomic)\n\S+\.go:|(TN:.*\n)?SF:"
    rb"|(<\?xml[^>]*>\s*)?<(testsuites?|coverage)[\s>]"
)
_SNAPSHOT = re.compile(
    r"(^|[/_.-])(snap(shot)?s?|goldens?|approved|verified|expected|baselines?|cassettes)([/_.-]|$)"
    r"|(^|/)testdata/|\.(ambr|stderr)$",
    re.IGNORECASE,
)

_LAUNCHER = r"""
    \w+=\S* | env | time | timeout | nice | npx | bunx | (ba)?sh | node | python[\d.]* | -\S* | \d+[sm]?
    | (uv|poetry|pdm|hatch|pipenv|coverage)\ run | (pnpm|npm)\ exec | yarn | pnpm
"""
_RUNNER = r"""
    py\.?test | unittest | jest | vitest | mocha | ava | tap | uvu | jasmine | ctest | --test
    | run[_-]?tests?(\.py|\.sh)? | tests?\.(py|sh) | scripts/test | test_\w+\.py | \w+[._](test|spec)\.\w+
    | (tox|nox)(?!.*\ -[es]\ ?(?!\ |py|test))
    | (npm|pnpm|yarn|bun)(\ -\S+)*(\ run)?\ test(:\S+)?
    | (go|cargo|deno|dotnet|hatch|playwright|manage\.py|django-admin)\ (test|nextest)
    | (make|mvnw?|gradlew?)(\ -\S+|\ clean)*\ (\S*:)?(test|check|verify)
"""
_TEST_RUN = re.compile(rf"(?>(\S*/)?({_LAUNCHER})\ )*(\S*/)?({_RUNNER})(\ .*)?", re.VERBOSE | re.DOTALL)
_ADDS_NO_FILE = re.compile(
    rf"""(?>(\S*/)?({_LAUNCHER})\ )*
    ( pwd | set | true | echo | cat | head | tail | grep | ls | wc | sort | rm | ruff
    | git\ (status|diff) | black | flake8 | mypy | eslint | prettier | gofmt | go\ vet
    | cargo\ (fmt|clippy) )(\ [^>]*)?
    | tee\ .*""",
    re.VERBOSE,
)
# An option or a variable that asks a runner to write its expectations, wherever they are kept.
_UPDATES = re.compile(r" --?[\w-]*(update|regen|bless)|\b[A-Z_]*(UPDATE|REGEN|BLESS)[A-Z_]*=")


def is_artifact_folder(name: str, inside: Collection[str], beside: Collection[str], at_root: bool) -> bool:
    """Whether a new folder is a cache, a build or an install, given the names in it and beside it."""
    if _CACHE_FOLDER.fullmatch(name) or any(marker in inside for marker in _CACHE_MARKERS):
        return True
    return bool(_BUILD_FOLDER.fullmatch(name)) and (at_root or any(map(marks_project, beside)))


def is_cache(path: str) -> bool:
    """True if the file's name is that of a tool's cache, such as `.pyc` or `.coverage`."""
    return bool(_CACHE_FILE.fullmatch(path.rpartition("/")[2]))


def is_artifact(path: str, content: bytes = b"") -> bool:
    """Whether a file is a cache, a compiled program, a log or a report."""
    output = _OUTPUT_FILE.fullmatch(path.rpartition("/")[2]) or _OUTPUT_CONTENT.match(content)
    return is_cache(path) or bool(output and not is_fixture(path) and not is_snapshot(path))


def is_snapshot(path: str) -> bool:
    """True if the path looks like a test's expected output: a snapshot, a golden file or test data."""
    return bool(_SNAPSHOT.search(path))


def only_runs_tests(command: str) -> bool:
    """True if a shell command runs tests and nothing else that could add files. False if in doubt.

    A run that is asked to update snapshots does not count.
    """
    parts = [" ".join([*(f"{name}=" for name in call.env), *call.words]) for call in every_call(command)]
    runs = [part for part in parts if not _ADDS_NO_FILE.fullmatch(part)]
    return bool(runs) and all(_TEST_RUN.fullmatch(part) and not _UPDATES.search(part) for part in runs)
