"""What a path says about the file at it."""

import re

_TEST_FOLDER = re.compile(
    r"""(?:^|/) (?:
        (?i: (?:[^/]*[-_.])? (?:tests?|specs) | (?:unit|integration|e2e)?tests? | tests?[-_][^/]*
           | test(?:data|suite|cases|fixtures) | spec | e2e | cypress | fixtures
           | __(?:tests?|mocks|snapshots|fixtures)__ )
      | [a-z]+Tests?                      # Gradle's source sets: androidTest, integrationTest
    ) /""",
    re.VERBOSE,
)
_TEST_FILE = re.compile(
    r"""(?:^|/) (?:
        (?i: tests?[-_][^/]* | [^/]*[-_.](?:tests?|unittests?) | tests | conftest )
            \.(?:pyi?|[cm]?[jt]sx?|go|rs|c|cc|cpp|cxx|h|hh|hpp|java|sh)
      | [^/]*[-_.](?:spec|cy|test-d)\.[cm]?[jt]sx?
      | test\.[cm]?[jt]sx?
      | (?: Test[A-Z0-9]\w* | \w*[a-z0-9A-Z](?:Tests?|TestCase) | \w*[a-z0-9]IT )\.(?:java|kt|cc|cpp|cxx)
      | [^/]*\.(?:snap|golden)
    ) $""",
    re.VERBOSE,
)


def is_test(path: str) -> bool:
    """Does this path hold tests or test data, by the conventions of its language?"""
    return bool(_TEST_FOLDER.search(path) or _TEST_FILE.search(path))
