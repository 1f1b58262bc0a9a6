"""Lock files. A tool writes each from its manifest, so no merge of two of them can be trusted."""

LOCK_COMMANDS = {
    "package-lock.json": "npm install --package-lock-only",
    "npm-shrinkwrap.json": "npm install --package-lock-only",
    "yarn.lock": "yarn install",
    "pnpm-lock.yaml": "pnpm install --lockfile-only",
    "bun.lock": "bun install",
    "bun.lockb": "bun install",
    "deno.lock": "deno install",
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock",
    "pdm.lock": "pdm lock --update-reuse",
    "pipfile.lock": "pipenv lock",
    "pixi.lock": "pixi lock",
    "cargo.lock": "cargo update --workspace",
    "gemfile.lock": "bundle lock",
    "composer.lock": "composer update --minimal-changes",
    "packages.lock.json": "dotnet restore --force-evaluate",
    "gradle.lockfile": "gradle dependencies --write-locks",
    "pubspec.lock": "dart pub get",
    "mix.lock": "mix deps.get",
    "podfile.lock": "pod install",
    "package.resolved": "swift package resolve",
    "flake.lock": "nix flake lock",
}


def lock_command(path: str) -> str | None:
    """Return the command that regenerates this lock file, or None if the path is not a lock file."""
    return LOCK_COMMANDS.get(path.rpartition("/")[2].lower())
