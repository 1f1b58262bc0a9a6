from functools import partial

import pytest

from agents.workspace.repository import SUBMODULE, File
from agents.workspace.submodules import fetch_submodules, on_disk, on_same_host
from tests.support.repos import add_commit


def with_submodule(clone, url, commit, parent=None):
    files = {".gitmodules": f'[submodule "a.b"]\n\tpath = lib\n\turl = {url}\n'}
    files["lib"] = File(mode=SUBMODULE, content=commit.encode())
    return add_commit(clone.repository, parent or clone.fetch_branch("main"), files)


def files_of(clone, tree, trusted=None, private=False):
    fetch_submodules(clone.repository, tree, trusted or tree, partial(clone.fetch_submodule, private=private))
    return clone.repository.entries(on_disk(clone.repository, tree))


def test_a_submodule_is_fetched_at_its_pinned_commit(github, clone):
    lib = github.create_repo("acme/lib", {"pinned": "1"})
    tree = with_submodule(clone, "../lib.git", lib.branches["main"])
    lib.push("main", {"later": "1"})
    assert [path for path in files_of(clone, tree) if path.startswith("lib")] == ["lib/pinned"]


def test_a_private_one_is_only_for_a_private_repository_and_its_default_branchs_address(github, clone):
    pin = github.create_repo("acme/vault", {"secret": "1"}, private=True).branches["main"]
    tree = with_submodule(clone, "../vault.git", pin)
    assert "lib/secret" not in files_of(clone, tree)
    assert "lib/secret" not in files_of(clone, tree, with_submodule(clone, "../lib.git", pin), private=True)
    assert "lib/secret" in files_of(clone, tree, private=True)


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("../lib.git", "acme/lib.git"),
        ("../../other/lib", "other/lib"),
        ("git@hub.example:other/lib.git", "other/lib.git"),
        ("ssh://git@HUB.example:22/other/lib/", "other/lib"),
        ("git://hub.example/other/.github", "other/.github"),
        ("https://elsewhere.example/other/lib", None),
        ("https://hub.example@elsewhere.example/lib", None),
        ("https://hub.example/acme/../other/lib", None),
        ("file:///etc", None),
        ("ext::sh -c true", None),
        ("--upload-pack=true", None),
    ],
)
def test_only_the_same_server_is_asked(url, path):
    assert on_same_host("https://hub.example/acme/shop.git", url) == (path and f"https://hub.example/{path}")
