"""The commands that a project's own files call for.

They are shell scripts, run with `set -e` in the project's folder. `$PREFIX` is where an install keeps things.
"""

import configparser
import posixpath
import re
from dataclasses import dataclass
from shlex import join, quote

from agents.environments.folder import Folder, table


@dataclass(frozen=True)
class Steps:
    test: str  # the whole suite; "" if there is none
    one: str  # an example that runs one test, with FILE for a test file
    tools: str = ""  # gets the package manager; runs before the repository's `setup` too
    install: str = ""  # runs on the baseline, unless `setup` replaces it
    relock: str = ""  # runs in place of `install`, on a patch's manifests with no source beside them
    linters: str = ""  # runs after `install` or `relock` if the repository has a `check`
    finish: str = ""
    link: str = ""  # runs offline before a command, when what `install` built from the source is out of date


PYTHON_TESTS = r"(test_[^/]*|[^/]*_test|tests)\.py"
_TEST_NAMES = ("test", "tests", "testing")
_DEV_NAMES = ("dev", "develop", "development")
_LINT_NAMES = (*_DEV_NAMES, "lint", "linting", "style", "format", "typing")
_REQUIREMENTS = r"([\w-]+/)?[\w.-]*requirements[\w.-]*\.txt|requirements/[\w.-]+\.txt"
_PYTEST = "python -m pytest"
ADD_PYTEST = "uv pip install -q pytest"
_PREPARE = 'python "$REMEND_PROBES/prepare_venv.py"'
_LINK = (
    'PYTHONPATH="$REMEND_BUILDERS" PATH="$REMEND_BUILDERS/bin:$PATH" '
    "uv pip install -q --no-index --no-deps --no-build-isolation --reinstall -e ."
)


def python(folder: Folder, root: Folder) -> Steps:
    manifest = root.data("pyproject.toml")
    tools, linters = _new_venv(root), ""
    builds = root.has("setup.py") or "build-system" in manifest
    if root.has("poetry.lock") or table(manifest, "tool", "poetry"):
        tools += "\nuv tool install -q poetry"
        install = "poetry install -n --no-root --all-extras\npoetry install -n --only-root || true"
        relock = "poetry lock -n\npoetry install -n --no-root --all-extras"
        builds = builds and table(manifest, "tool", "poetry").get("package-mode", True)
    elif root.has("uv.lock"):
        export = (
            f'uv export -q --frozen --all-packages --no-hashes {_uv_choices(root)} -o "$TMPDIR/locked.txt"'
        )
        install = f'{export}\nuv pip install -r "$TMPDIR/locked.txt"'
        relock = f'uv lock\n{export} --no-emit-workspace\nuv pip install -r "$TMPDIR/locked.txt"'
    else:
        install, relock = _pip(root, builds)
        linters = _pip_linters(root)
    test, one = _python_runner(folder, bare=not (install or manifest))
    pytest = test == _PYTEST and bool(install or folder.called(PYTHON_TESTS))
    return Steps(
        test,
        one,
        tools,
        install,
        relock,
        linters,
        finish="\n".join(
            [*([_builders(root)] if builds else []), *([ADD_PYTEST] if pytest else []), _PREPARE]
        ),
        link=_LINK if builds else "",
    )


def _new_venv(root: Folder) -> str:
    """On the Python that `.python-version` names if it is there, else on one that the project accepts."""
    wanted = table(root.data("pyproject.toml"), "project").get("requires-python")
    create = 'uv venv -q --no-project "$VIRTUAL_ENV"'
    choices = [create] if root.has(".python-version") else []
    choices.append(f"{create} -p {quote(str(wanted))}" if wanted else f'{create} -p "$REMEND_PYTHON"')
    # pyenv's own folders go ahead of its shims, which fail for any version that is not the active one.
    search = 'PATH="${REMEND_PYTHON%/*}:$(printf %s: "$PYENV_ROOT"/versions/3.*/bin)$PATH"'
    return f"({search}; {' || '.join(choices)})"


def _builders(root: Folder) -> str:
    """Sets aside what it takes to build the project again with no network."""
    needs = table(root.data("pyproject.toml"), "build-system").get("requires")
    needs = [str(need) for need in needs] if isinstance(needs, list) else ["setuptools"]
    install = 'UV_COMPILE_BYTECODE=0 uv pip install -q --target "$REMEND_BUILDERS"'
    return f"{install} -- wheel editables {join(needs)} || true"


def _for_tests(names: list[str]) -> list[str]:
    """Of a project's extras, groups or requirement files: those for tests, or else those for development."""
    for wanted in (_TEST_NAMES, _DEV_NAMES):
        if found := [name for name in names if _is_named(name, wanted)]:
            return found
    return []


def _is_named(name: str, wanted: tuple[str, ...]) -> bool:
    return re.sub(r"requirements|\.txt$|[-_./]", "", name.lower()) in wanted


def _extras_and_groups(root: Folder) -> tuple[list[str], list[str]]:
    manifest = root.data("pyproject.toml")
    extras = list(table(manifest, "project", "optional-dependencies"))
    if "project" not in manifest:
        source = root.text("setup.py") + root.text("setup.cfg")
        extras = sorted(set(re.findall(r"""(?m)(?:['"]|^)(\w+)(?:['"]\s*:| *=)""", source)))
    return _for_tests(extras), _for_tests(list(table(manifest, "dependency-groups")))


def _uv_choices(root: Folder) -> str:
    extras, groups = _extras_and_groups(root)
    return join([*(f"--extra={extra}" for extra in extras), *(f"--group={group}" for group in groups)])


def _pip(root: Folder, builds: bool) -> tuple[str, str]:
    """The commands that install a project with its dependencies, and the dependencies alone."""
    extras, groups = _extras_and_groups(root)
    lists = root.matching(_REQUIREMENTS)
    lists = [name for name in lists if _is_named(name, ("", "base"))] + _for_tests(lists)
    others = [f"--group={group}" for group in groups] + [f"--requirements={name}" for name in lists]
    if not (extras or groups or _for_tests(lists)):
        others += _tox_dependencies(root)
    declared = "pyproject.toml" if "project" in root.data("pyproject.toml") else None
    declared = declared or ("setup.py" if root.has("setup.py") else "pyproject.toml" if builds else None)
    own = [f"--requirements={declared}", *(f"--extra={extra}" for extra in extras)] if declared else []
    alone = f"uv pip install {join(own + others)}" if own or others else ""
    itself = f".[{','.join(extras)}]" if extras else "."
    whole = f"uv pip install {join(['-e', itself, *others])}"
    # An application often has a [project] table and nothing that a build backend could package.
    return whole if builds else f"{whole} || {alone}" if declared else alone, alone


def _pip_linters(root: Folder) -> str:
    manifest = root.data("pyproject.toml")
    sources = {
        "--group=": table(manifest, "dependency-groups"),
        "--requirements=pyproject.toml --extra=": table(manifest, "project", "optional-dependencies"),
        "--requirements=": root.matching(_REQUIREMENTS),
    }
    options = (
        flag + quote(name) for flag in sources for name in sources[flag] if _is_named(name, _LINT_NAMES)
    )
    return "\n".join(f"uv pip install {option} || true" for option in options)


def _tox_dependencies(root: Folder) -> list[str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(root.text("tox.ini"))
    except configparser.Error:
        return []
    lines = parser.get("testenv", "deps", fallback="").splitlines()
    return [line for line in lines if re.fullmatch(r"\w[\w.\[\], <>=!~*-]*", line)]


def _python_runner(folder: Folder, bare: bool) -> tuple[str, str]:
    """pytest, which runs unittest's tests too, unless the project can do without installing it."""
    tests = folder.called(PYTHON_TESTS)
    if folder.has("manage.py") and not re.search("pytest", "".join(folder.texts(_root_settings(folder)))):
        return "python manage.py test", "python manage.py test app.tests.SomeTests.test_name"
    if bare and tests and not folder.called(r"(conftest\.py|pytest\.ini|[^/]*_test\.py)"):
        homes = {posixpath.dirname(path) for path in tests}
        packaged = all(not home or folder.has(f"{home}/__init__.py") for home in homes)
        if (packaged or len(homes) == 1) and all(map(_is_unittest, folder.texts(tests))):
            start = "" if packaged else f" discover -s {quote(homes.pop())}"
            return f"python -m unittest{start}", "python -m unittest FILE -k test_name"
    return _PYTEST, f"{_PYTEST} FILE::test_name"


def _root_settings(folder: Folder) -> list[str]:
    return folder.matching(r"conftest\.py|[^/]*\.(toml|ini|cfg|txt)|requirements/.*")


def _is_unittest(source: str) -> bool:
    return "TestCase" in source and not re.search(r"(?m)\bpytest\b|^(async )?def test", source)


NODE_TESTS = r"(.*/)?(tests?/.*|[^/]*[._-]test|test(-[^/]*)?)\.[cm]?js"
_NODE_RUNNER = r"\b(vitest|jest|mocha|(?:node|tsx) (?:\S+ )*?--test)(?![\w./-])"
_NODE_CHECK = r"\b(lint|eslint|oxlint|prettier|biome|xo|standard|format|typecheck|tsd)\b|tsc .*--noEmit"


def node(folder: Folder, root: Folder) -> Steps:
    manager, tools, install, relock = _node_manager(root) if root.has("package.json") else ("npm", "", "", "")
    manifest = folder.data("package.json")
    scripts = {name: str(script) for name, script in table(manifest, "scripts").items()}
    script = "" if "no test specified" in scripts.get("test", "") else scripts.get("test", "")
    runner = re.search(_NODE_RUNNER, script)
    if runner and "$npm_" not in script and not re.search(r"""[|;]|["'(][^"']*&&""", script):
        # Lint is left out: a complaint from it would keep every test from running.
        parts = [
            part.strip() for part in f"{scripts.get('pretest', '')}&&{script}".split("&&") if part.strip()
        ]
        test = " && ".join(p for p in parts if re.search(_NODE_RUNNER, p) or not re.search(_NODE_CHECK, p))
    else:
        test = f"{manager} test" if script else ""
    installed = [name for name in ("vitest", "jest", "mocha") if name in table(manifest, "devDependencies")]
    name = runner[1] if runner else installed[0] if installed else "node --test"
    if not test and (installed or folder.matching(NODE_TESTS)):
        test = name
    if test and re.search(r"\b(build|tsc)\b", scripts.get("prepare", "")):
        test = f"{manager} run prepare && {test}"
    one = {
        "vitest": "npx vitest run FILE -t NAME",
        "jest": "npx jest FILE -t NAME",
        "mocha": "npx mocha FILE -f NAME",
    }
    example = one.get(name, f"{name} --test-name-pattern=NAME FILE")
    if script and not (runner or installed):
        example = f"{manager} test -- FILE"
    return Steps(test, example, tools, install, relock, finish='rm -rf "$PREFIX/downloads"')


def _node_manager(root: Folder) -> tuple[str, str, str, str]:
    """The package manager's name, and the commands that get it, install with it, and lock again."""
    pinned = re.match(r"(pnpm|yarn)@(\d[\w.-]*)", str(root.data("package.json").get("packageManager")))
    name, version = pinned.groups() if pinned else ("", "")
    get = 'npm install --global --prefix "$PREFIX/node" '
    if name == "pnpm" or root.has("pnpm-lock.yaml"):
        lock = re.search(r"lockfileVersion: '?(\d)", root.text("pnpm-lock.yaml"))
        version = version or {"5": "7", "6": "8"}.get(lock[1] if lock else "", "10")
        install = 'pnpm install --store-dir "$PREFIX/downloads" --no-frozen-lockfile'
        return "pnpm", f"{get}pnpm@{version}", install, install
    if name == "yarn" or root.has("yarn.lock"):
        version = version or ("4" if "__metadata:" in root.text("yarn.lock") else "1")
        package = "yarn" if version.split(".")[0] == "1" else "@yarnpkg/cli-dist"
        return "yarn", f"{get}{package}@{version}", "yarn install", "yarn install"
    return "npm", "", "npm install", "npm install"


def go(folder: Folder, root: Folder) -> Steps:
    # Building once fills Go's cache, which is keyed by content and so is never stale.
    install = "go mod download\ngo test -exec true ./... || true"
    return Steps("go test ./...", "go test ./PACKAGE -run '^TestName$'", "", install, "go mod download all")


def cargo(folder: Folder, root: Folder) -> Steps:
    test = "cargo test --workspace" if "workspace" in folder.data("Cargo.toml") else "cargo test"
    install = "cargo fetch\ncargo test --workspace --no-run || true"
    return Steps(test, "cargo test test_name", "", install, "cargo fetch")


def maven(folder: Folder, root: Folder) -> Steps:
    # Surefire fetches its provider only for a test class to run, so give it every class and no method.
    install = (
        "mvn -B -q test '-Dtest=*#noSuchTest' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
        " -Dmaven.test.failure.ignore"
    )
    # With no source there is no test class, so an empty one stands in.
    relock = (
        "for module in $(find . -name pom.xml); do\n"
        'tests="${module%pom.xml}src/test/java"; mkdir -p "$tests"\n'
        f"echo 'public class EmptyTest {{}}' > \"$tests/EmptyTest.java\"; done\n{install}"
    )
    return Steps(
        "mvn -B -o test -Dmaven.test.failure.ignore",
        "mvn -B -o -q test -Dtest='SomeTest#someMethod' -Dsurefire.failIfNoSpecifiedTests=false",
        install=f"{install} || {{ find . -name '*.java' -delete\n{relock}; }}",  # a baseline may not compile
        relock=relock,
    )


def gradle(folder: Folder, root: Folder) -> Steps:
    program = (
        "sh gradlew" if root.has("gradlew") and root.has("gradle/wrapper/gradle-wrapper.jar") else "gradle"
    )
    resolve = f'{program} --no-daemon --init-script "$REMEND_PROBES/resolve.gradle" remendResolve'
    install = f"{resolve} testClasses || {resolve}"  # a baseline may not compile
    offline = f"{program} --no-daemon --offline"
    return Steps(
        f"{offline} --continue test", f"{offline} test --tests SomeTest.someMethod", "", install, resolve
    )


def cmake(folder: Folder, root: Folder) -> Steps:
    configure, fetch = "cmake -S . -B _build", ""
    if "FetchContent" in "".join(root.texts(root.called(r"CMakeLists\.txt|.*\.cmake"))):
        configure += ' -DFETCHCONTENT_BASE_DIR="$PREFIX/fetched"'
        fetch, configure = configure, f"{configure} -DFETCHCONTENT_FULLY_DISCONNECTED=ON"
    test = f'{configure} && cmake --build _build -j "$(nproc)" && ctest --test-dir _build --output-on-failure'
    return Steps(test, f"{test} -R test_name", "", fetch, fetch)


def make(folder: Folder, root: Folder) -> Steps:
    rules = "\n".join(folder.texts(["GNUmakefile", "Makefile", "makefile"]))
    target = next(
        (name for name in ("check", "test", "tests") if re.search(rf"(?m)^{name} *:(?!=)", rules)), ""
    )
    return Steps(f"make && make {target}" if target else "", "make path/to/test && path/to/test")
