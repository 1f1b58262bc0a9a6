"""Installing from lock files: behind a mirror, from an explicit index, and with a required uv."""

import hashlib
import json
import os
import re
import subprocess

import pytest
from uv import find_uv_bin

from tests.support.environments import changed, needs
from tests.support.projects import package

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n'


def output(environment, command, tree=None):
    result = environment.test(tree or environment.baseline, command)
    assert not result.blocked, result.problems
    return result.output.strip()


def uv_lock(folder, manifest, **variables):
    (folder / "pyproject.toml").write_text(manifest)
    env = os.environ | {"UV_NO_CACHE": "1", **variables}
    subprocess.run([find_uv_bin(), "lock", "-q"], cwd=folder, env=env, check=True)
    return {"pyproject.toml": manifest, "uv.lock": (folder / "uv.lock").read_text()}


@pytest.mark.slow
def test_a_package_tied_to_an_explicit_index_comes_from_it_and_the_rest_from_the_mirror(
    environment_of, index_of, tmp_path
):
    # Installs go through the proxy for any address but 127.0.0.1.
    public, mirror, own = index_of(), index_of(), index_of(host="127.0.0.2")
    for index in (public, mirror):
        index.add_wheel("common", "1.0", "2020-01-01", "origin = 'public'")
        index.add_wheel("inhouse", "1.0", "2020-01-01", "origin = 'impostor'")
    own.add_wheel("inhouse", "1.0", "2020-01-01", "origin = 'own'")
    manifest = f"""{PROJECT}dependencies = ["common", "inhouse"]
[tool.uv.sources]
inhouse = {{ index = "own" }}
[[tool.uv.index]]
name = "own"
url = "{own.url}/simple"
explicit = true
"""
    files = uv_lock(tmp_path, manifest, UV_DEFAULT_INDEX=f"{public.url}/simple")
    environment = environment_of(files, sandbox=mirror.as_mirror(allowed_hosts=(own.address,)))
    assert output(
        environment, "python -c 'import common, inhouse; print(common.origin, inhouse.origin)'"
    ) == ("public own")


@pytest.mark.downloads
def test_the_uv_that_a_project_requires_installs_it(environment_of, tmp_path):
    files = uv_lock(tmp_path, f'{PROJECT}dependencies = ["six==1.16.0"]\n', UV_SYSTEM_CERTS="1")
    files["pyproject.toml"] += '[tool.uv]\nrequired-version = "0.8.4"\n'
    environment = environment_of(files)
    assert output(environment, "uv run python -c 'import six; print(six.__version__)'") == "1.16.0"
    assert output(environment, "uv --version").startswith("uv 0.8.4")


@pytest.mark.downloads
@needs("npm")
@pytest.mark.parametrize("default_of", ["npm", "yarn"])
def test_a_yarn_lock_with_public_addresses_is_installed_from_the_mirror(
    environment_of, index_of, tmp_path, default_of
):
    subprocess.run(["npm", "install", "--prefix", tmp_path, "yarn@1"], check=True, capture_output=True)
    yarn = tmp_path / "node_modules/yarn"
    env = {"PATH": f"{yarn}/bin:{os.environ['PATH']}", "HOME": str(tmp_path)}
    public = subprocess.check_output([default_of, "config", "get", "registry"], env=env, text=True)

    mirror = index_of()
    mirror.add_npm_folder(yarn)
    integrity = mirror.add_tarball("mirrored", "1.0.0", "2020-01-01", "module.exports = 'from the mirror'")
    lock = f"""# yarn lockfile v1

mirrored@^1.0.0:
  version "1.0.0"
  resolved "{public.strip().rstrip("/")}/files/mirrored-1.0.0.tgz"
  integrity {integrity}
"""
    manifest = {"dependencies": {"mirrored": "^1.0.0"}}
    files = {"package.json": package(**manifest), "yarn.lock": lock}
    environment = environment_of(files, sandbox=mirror.as_mirror())
    assert output(environment, """node -p 'require("mirrored")'""") == "from the mirror"

    tree = environment.relock(changed(environment, {"package.json": package(private=True, **manifest)}))
    assert public.strip() in environment.repository.read(tree, "yarn.lock").content.decode()


@pytest.mark.downloads
def test_a_poetry_lock_is_installed_from_the_mirror(environment_of, index_of):
    """Poetry itself comes from the public index, and the locked package exists only on the mirror."""
    mirror = index_of()
    mirror.add_wheel("mirrored_only", "1.0", "2020-01-01", "version = 1")
    mirror.add_wheel("mirrored_only", "2.0", "2021-01-01", "version = 2")
    manifest = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nmirrored-only = "*"\n'
    content = {
        "dependencies": {"mirrored-only": "*"},
        "dev-dependencies": None,
        "source": None,
        "extras": None,
    }
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    lock = f"""[[package]]
name = "mirrored-only"
version = "1.0"
optional = false
python-versions = "*"
groups = ["main"]
files = []

[metadata]
lock-version = "2.1"
python-versions = "*"
content-hash = "{digest}"
"""
    usage = subprocess.check_output(["pip3", "install", "--help"], text=True)
    public = re.search(r"default\W+(https://\S+/simple)", usage)[1]
    sandbox = mirror.as_mirror()
    sandbox.options.environ["PIP_EXTRA_INDEX_URL"] = public
    environment = environment_of({"pyproject.toml": manifest, "poetry.lock": lock}, sandbox=sandbox)
    assert output(environment, "python -c 'import mirrored_only; print(mirrored_only.version)'") == "1"
