"""The part of the host that a sandbox sees: the system, and toolchains without their credentials."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agents.sandbox.options import SandboxOptions

SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "nix/store")

# /etc is listed piece by piece: when Remend runs as root, the sandbox owns all of it, keys included.
ETC = """
    alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime timezone locale.alias os-release debian_version
    mime.types protocols services magic fonts terminfo ssl/certs ssl/cert.pem ssl/openssl.cnf
    ca-certificates/extracted pki/ca-trust pki/java pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf
    crypto-policies java java-* maven/m2.conf maven/logging groovy python3* perl
"""

# Each version manager's variable, and where it lives under the home folder when that is not set.
MANAGERS = {
    "PYENV_ROOT": ".pyenv",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "RUSTUP_HOME": ".rustup",
    "SDKMAN_CANDIDATES_DIR": ".sdkman/candidates",
    "ASDF_DATA_DIR": ".asdf",
    "JAVA_HOME": None,
    "GOROOT": None,
}

# A folder with one of these is a toolchain's own prefix, and so is safe to show whole.
PREFIX_MARKS = """
    conda-meta pyvenv.cfg lib/python3*/os.py include/node lib/modules pkg/tool lib/rustlib
    boot/plexus-classworlds* lib/gradle-launcher* share/cmake-* lib/clang libexec/gcc bin/initdb
"""

# From a personal folder such as ~/bin only these are shown: its other scripts may hold tokens.
PROGRAMS = """
    python python3 uv uvx poetry ruff node npm npx pnpm yarn corepack go gofmt java javac mvn gradle
    cargo cargo-clippy cargo-fmt clippy-driver rustc rustdoc rustfmt rustup cmake ctest ninja make pmd
"""

# Where a prefix keeps logins for package mirrors, and where a version manager keeps its prefixes.
CREDENTIALS = """
    .npmrc etc/npmrc lib/node_modules/npm/npmrc .condarc condarc condarc.d .mambarc conda-meta pkgs/urls
    pkgs/urls.txt etc/conda/activate.d pip.conf .pypirc .netrc .env .git credentials credentials.toml
    conf/settings.xml conf/settings-security.xml gradle.properties init.d
"""
NESTED_PREFIXES = ("versions/*", "versions/node/*", "envs/*", "installs/*/*", "maven/*", "gradle/*")
SYSTEM_PRIVATE = ("/usr/src", "/usr/etc", "/usr/local/etc", "/usr/local/var")

CERTIFICATE_VARIABLES = """
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
    CARGO_HTTP_CAINFO
"""


@dataclass(frozen=True)
class HostView:
    """The host's paths, links, PATH and variables that a sandbox gets, and the paths hidden from it."""

    shown: tuple[Path, ...]  # read-only, each at its own path
    links: Mapping[Path, Path]
    path: str
    variables: Mapping[str, str]
    private: tuple[Path, ...]

    def masks(self) -> list[Path]:
        """The paths in the sandbox to cover, since a private file or folder would show there.

        They are found anew for each command.
        """
        masks = set()
        roots = {root: root.resolve() for root in self.shown}
        for path in (path.resolve() for path in self.private if _exists(path)):
            above = {path, *path.parents}
            masks |= {root / path.relative_to(real) for root, real in roots.items() if real in above}
        return _outermost(masks)

    def shows(self, path: Path) -> bool:
        """True if the path is, or is under, a host path or link that the sandbox gets."""
        return not {path, *path.parents}.isdisjoint((*self.shown, *self.links))


def survey(options: SandboxOptions) -> HostView:
    """Find the system folders, toolchains and certificates to show a sandbox, and the secrets to hide."""
    environ = options.environ
    home = Path(environ.get("HOME") or Path.home())
    system = [path for name in SYSTEM if (path := Path("/", name)).exists()]
    links = {path: path.resolve() for path in system if path.is_symlink()}
    folders = [Path(part) for part in environ.get("PATH", os.defpath).split(":") if part.startswith("/")]
    folders = [folder for folder in dict.fromkeys(folders) if _exists(folder)]

    managers = dict(_managers(environ, home))
    prefixes = {Path(sys.base_prefix).resolve(), *managers.values()}
    programs: set[Path] = set()
    for folder in folders:
        if not any(folder.is_relative_to(root) for root in managers.values()):
            _add_folder(folder, home, prefixes, programs, links)
    prefixes = {prefix for prefix in prefixes if not home.is_relative_to(prefix)}

    certificates = {
        name: value
        for name in CERTIFICATE_VARIABLES.split()
        if (value := environ.get(name, "")).startswith("/") and _exists(value)
    }
    shown = [path for path in system if path not in links]
    shown += [path for pattern in ETC.split() for path in Path("/etc").glob(pattern) if _exists(path)]
    shown += [*prefixes, *programs, *map(Path, certificates.values())]
    shown += [path.absolute() for path in options.read_only]
    outermost = _outermost([*shown, *links])
    prefixes |= {Path("/usr"), Path("/usr/local"), *options.read_only}
    return HostView(
        shown=tuple(path for path in outermost if path not in links),
        links={link: target for link, target in links.items() if link in outermost},
        path=":".join(map(str, folders)),
        variables={name: str(root) for name, root in managers.items()} | certificates,
        private=(*options.hidden, *map(Path, SYSTEM_PRIVATE), *_credentials(prefixes)),
    )


def file_stamps(path: Path, hidden: Collection[Path]) -> list[tuple[str, int, int]]:
    """The path, size and modification time of a file, or of each file below a folder, sorted.

    The subfolders listed in `hidden` are skipped.
    """
    path = path.resolve()
    files = [] if path.is_dir() else [path]
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if Path(parent, name) not in hidden]
        files += [Path(parent, name) for name in names]
    stamps = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            stamps.append((str(file), status.st_size, status.st_mtime_ns))
    return sorted(stamps)


def _managers(environ: Mapping[str, str], home: Path) -> Iterator[tuple[str, Path]]:
    """Yield the variable and root folder of each installed version manager or SDK, such as pyenv."""
    for name, default in MANAGERS.items():
        root = environ.get(name) or (default and home / default)
        if root and _exists(root):
            yield name, Path(root).absolute()


def _add_folder(
    folder: Path, home: Path, prefixes: set[Path], programs: set[Path], links: dict[Path, Path]
) -> None:
    """Add to `prefixes`, `programs` and `links` what is needed to run the tools in a folder of PATH."""
    if prefix := _prefix_of(folder):
        prefixes.add(prefix)
    elif folder.name in ("bin", "sbin") and not folder.is_relative_to(home):
        programs.add(folder)
    for program in (folder / name for name in PROGRAMS.split()):
        if not _exists(program):
            continue
        real = program.resolve()
        programs.add(real)
        if real != program:
            links[program] = real
        if prefix := _prefix_of(real.parent):
            prefixes.add(prefix)
            # A virtual environment, such as pipx makes, leans on the Python that it was made from.
            if base := _prefix_of((real.parent / "python").resolve().parent):
                prefixes.add(base)


def _prefix_of(folder: Path) -> Path | None:
    """The toolchain's installation root that this `bin` folder belongs to, or None if it is not one."""
    prefix = folder.parent
    if folder.name not in ("bin", "condabin") or prefix == prefix.parent or _exists(prefix / ".git"):
        return None
    return prefix if any(any(prefix.glob(mark)) for mark in PREFIX_MARKS.split()) else None


def _credentials(roots: Iterable[Path]) -> Iterator[Path]:
    """Yield the existing files and folders that may hold logins, under these toolchain roots."""
    for root in roots:
        for prefix in (root, *(path for pattern in NESTED_PREFIXES for path in root.glob(pattern))):
            yield from (prefix / name for name in CREDENTIALS.split() if _exists(prefix / name))


def _exists(path: str | Path) -> bool:
    """True if the path exists. One that this user may not look at counts as absent."""
    return os.access(path, os.F_OK)


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """The distinct paths that are not inside another of them, sorted."""
    unique = set(paths)
    return sorted(path for path in unique if unique.isdisjoint(path.parents))
