"""The last step of a Python install: adds the probe, and swaps copies of the repository's code for links."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from urllib.parse import unquote, urlparse

packages = Path(sysconfig.get_path("purelib"))
shutil.copyfile(Path(__file__).with_name("remend_probe.py"), packages / "remend_probe.py")
(packages / "remend_probe.pth").write_text(
    "import os; 'REMEND_REPORTS' in os.environ and __import__('remend_probe').watch()\n"
)

for record in list(packages.glob("*.dist-info/direct_url.json")):
    origin = json.loads(record.read_text())
    source = Path(unquote(urlparse(origin["url"]).path))
    copied = "dir_info" in origin and not origin["dir_info"].get("editable")
    if copied and Path(os.environ["REMEND_ROOT"]) in (source, *source.parents):
        subprocess.run(["uv", "pip", "install", "-q", "--no-deps", "--reinstall", "-e", source], check=True)
