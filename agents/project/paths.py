"""What a path says about the file at it."""

import re
from collections.abc import Collection
from enum import IntEnum
from functools import lru_cache

from agents.project.manifests import is_lock_file, is_manifest, marks_project
from merge.languages import EXTENSIONS, language_for

_TEST_FOLDER = re.compile(
    r"""(?:^|/) (?:
        (?i: (?:[^/]*[-_.])? tests? | (?:unit|integration|e2e)tests? | tests?[-_][^/]*
           | test(?:data|suite|cases|fixtures) | e2e | cypress | fixtures
           | __(?:tests?|mocks|snapshots|fixtures)__ )
      | [a-z]+Tests?                      # Gradle's source sets: androidTest, integrationTest
    ) /
    | ^(?:testing|specs?|regress)/        # deeper down, these are as likely to be a library's own code
    """,
    re.VERBOSE,
)
_TEST_FILE = re.compile(
    rf"""(?:^|/) (?:
        (?i: tests?[-_][^/]* | [^/]*[-_.](?:tests?|unittests?) | tests | conftest ) (?:{EXTENSIONS}|\.sh)
      | [^/]*[-_.](?:spec|cy|test-d)\.[cm]?[jt]sx?
      | [^/]*_spec\.rb
      | test\.[cm]?[jt]sx?
      | (?: Test[A-Z0-9]\w* | \w*[a-z0-9A-Z](?:Tests?|TestCase) | \w*[a-z0-9]IT )
            \.(?:java|kt|cs|php|cc|cpp|cxx)
      | [^/]*\.(?:snap|golden)
    ) $""",
    re.VERBOSE,
)


@lru_cache(maxsize=1 << 16)
def is_test(path: str) -> bool:
    """Does this path hold tests or test data, by the conventions of its language?"""
    return bool(_TEST_FOLDER.search(path) or _TEST_FILE.search(path))


_HELPER_PACKAGE = re.compile(r"(?:.*/)?test(?:ing|[-_]?(?:utils?|helpers?|kit|support))?/")


def is_shipped(path: str, paths: Collection[str]) -> bool:
    """True if the file is non-test source in a package of test helpers for users, like `django/test`.

    Such a package has `__init__.py` or lies inside another package, and holds no tests of its own. `paths`
    are all the files of the repository.
    """
    found = _HELPER_PACKAGE.match(path)
    if not (found and language_for(path)) or _TEST_FILE.search(path):
        return False
    folder = found[0]
    parent = folder[: folder.rstrip("/").rfind("/") + 1]
    beside = (other for other in paths if other.rpartition("/")[0] == parent.rstrip("/"))
    is_inner = parent and not parent.endswith("src/") and not any(map(marks_project, beside))
    if is_test(f"{parent}file") or not (is_inner or f"{folder}__init__.py" in paths):
        return False
    return not any(_TEST_FILE.search(other) for other in paths if other.startswith(folder))


_VENDORED = re.compile(
    r"(?:^|/)(?:_?vendor(?:ed)?|third[-_]?party|3rdparty|node_modules|\.?venv)/", re.IGNORECASE
)
_FIXTURE = re.compile(r"(?:^|/)(?:_*fixtures?_*|test[-_]?data|tests?/(?:data|resources))/")
_INSTALLED = re.compile(
    r"node_modules|(?:site|dist)-packages|hostedtoolcache|^(?:node:|/usr/(?:lib|include|local)/|/rustc/)"
    r"|^internal/.*\.js$|[/\\](?:\.cargo|\.rustup|pkg[/\\]mod|gems|lib[/\\]python\d[\d.]*)[/\\]"
    r"|[/\\]src[/\\](?:testing|runtime|reflect)[/\\]\w+\.go$"
)


def is_vendored(path: str) -> bool:
    """True if the path is in a folder that, by its name, holds copies of other projects."""
    return bool(_VENDORED.search(path))


def is_fixture(path: str) -> bool:
    """True if the path is in a folder of test data, whose code and manifests are only samples."""
    return bool(_FIXTURE.search(path))


def is_borrowed(path: str) -> bool:
    """True if the file belongs to some other project: a vendored one, or a sample for tests."""
    return is_vendored(path) or is_fixture(path)


def is_installed(path: str) -> bool:
    """True if a path from a log is in a dependency or a toolchain, outside the repository."""
    return bool(_INSTALLED.search(path))


# A project's own code has these names too, so they only lower a file's rank in a search.
_LIKELY_FOREIGN = re.compile(
    r"(?:^|/)(?:extern(?:als?)?|bundled|deps|dist|generated)/"
    r"|[.-]min\.\w+$|\.pb\.\w+$|_pb2\.py$|[._]generated\.\w+$",
    re.IGNORECASE,
)
_PROSE = re.compile(
    r"(?:^|/)(?:docs?|documentation|examples?|samples?|demos?|tutorials?|bench(?:es|marks?)?)/"
    r"|\.(?:md|mdx|rst|txt|adoc)$|(?:^|/)(?:readme|changelog|changes|history|news|authors|licen[cs]e)$",
    re.IGNORECASE,
)
_OPAQUE = re.compile(
    r"\.(?:po|pot|mo|svg|map|csv|tsv|png|jpe?g|gif|ico|webp|pdf|eps|ttf|otf|woff2?|gz|zip|jar)$",
    re.IGNORECASE,
)
_STUBS = (".pyi", ".d.ts", ".d.mts", ".d.cts")


class FileKind(IntEnum):
    """What a file is for, in the order in which results are shown."""

    SOURCE = 0
    OTHER = 1
    TEST = 2
    DOCS = 3
    FOREIGN = 4
    """Vendored or generated."""
    OPAQUE = 5
    """Images, translations, lock files and the like, whose words say nothing about a fault."""


@lru_cache(maxsize=1 << 16)
def kind_of(path: str) -> FileKind:
    """Classify a file by its path alone: source, test, docs, vendored or generated, opaque, or other."""
    if _OPAQUE.search(path) or is_lock_file(path):
        return FileKind.OPAQUE
    if is_test(path):
        return FileKind.TEST
    if is_vendored(path) or _LIKELY_FOREIGN.search(path):
        return FileKind.FOREIGN
    # In a JVM source set the folders are a package's name, as in com/example.
    if _PROSE.search(path.partition("src/main/")[0] or "src") and not _is_text_manifest(path):
        return FileKind.DOCS
    return FileKind.SOURCE if language_for(path) and not path.endswith(_STUBS) else FileKind.OTHER


def _is_text_manifest(path: str) -> bool:
    """True for a build or dependency file that ends in `.txt`, such as CMakeLists.txt."""
    return path.endswith(".txt") and is_manifest(path)
