"""The lock files that an install wrote, made fit to go into a patch."""

import json
import re

from agents.environments.install.plans import InstallPlan
from agents.environments.tree_folder import MAX_MANIFEST_BYTES, named, table
from agents.workspace.checkout import Checkout
from agents.workspace.repository import Changes, File

_DOWNLOAD_HOST = re.compile(r"""\b(?:registry|url|resolved|tarball)\b["=:\s]+https?://([^/"\s]+)""")


def new_locks(plan: InstallPlan, checkout: Checkout, is_partial: bool) -> tuple[Changes, list[str]]:
    """Read the lock files that an install updated. Returns their changes, and the withheld paths.

    One is withheld if it names a new download host, which would send others to this machine's mirror. All are
    withheld if the install `is_partial`, which means that it left something out.
    """
    patterns = "|".join(project.layout.manifests.locks for project in plan.projects)
    paths = [path for path in plan.manifests if named(patterns, path)]
    # Other lock files are optional, and are not added to a repository that does without them.
    paths += [f"{path[:-3]}sum" for path in plan.manifests if named(r"go\.mod", path)]
    if is_partial:
        return {}, paths
    top = plan.folder.at("")
    manifests = "".join(top.texts(list(plan.manifests)))
    locks: Changes = {}
    withheld = []
    for path, file in checkout.read(paths, MAX_MANIFEST_BYTES).items():
        if not file or not file.content:
            continue
        old, new = top.text(path), file.content.decode(errors="replace")
        if named(r"package-lock\.json|npm-shrinkwrap\.json", path):
            new = _with_old_addresses(top.data(path), new)
        strangers = [host for host in set(_DOWNLOAD_HOST.findall(new)) if host not in manifests]
        if strangers and _DOWNLOAD_HOST.search(old):
            withheld.append(path)
        elif new != old:
            locks[path] = File(content=new.encode())
    return locks, withheld


def _with_old_addresses(old: dict[str, object], text: str) -> str:
    """Put the old `resolved` URLs back in an npm lock file, for the packages that did not change.

    npm is told to record no addresses during Remend's installs, and so drops them.
    """
    try:
        new = json.loads(text)
    except (ValueError, RecursionError):
        return text
    packages = table(new, "packages")
    for name in packages:
        before = table(old, "packages", name)
        if {key: value for key, value in before.items() if key != "resolved"} == packages[name]:
            packages[name] = before
    indent = re.search(r"\n([ \t]*)", text)
    return json.dumps(new, indent=indent[1] if indent else None, ensure_ascii=False) + "\n"
