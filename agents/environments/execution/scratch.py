"""The folders that a model's commands share outside the checkout, so that nothing in them joins a patch."""

from pathlib import Path

from agents.environments.command_builder import CommandBuilder
from agents.text.hashes import short_hash

MAX_OUTPUTS = 20


class ScratchSpace:
    """The folders $SCRATCH and $OUTPUTS, which last from one of a model's commands to the next.

    Commands may write to $SCRATCH. They only read $OUTPUTS, so Remend can safely write there.
    """

    def __init__(self, folder: Path) -> None:
        self._files, self._outputs = folder / "files", folder / "outputs"
        self._saved: list[Path] = []

    def mount(self, builder: CommandBuilder) -> None:
        """Mount the folders for a command: $SCRATCH as writable, and $OUTPUTS as read-only."""
        for folder in (self._files, self._outputs):
            folder.mkdir(parents=True, exist_ok=True)
        builder.env["SCRATCH"] = builder.mount(self._files, "/remend/scratch", "write")
        builder.env["OUTPUTS"] = builder.mount(self._outputs, "/remend/outputs")

    def save_output(self, output: str) -> str:
        """Save a command's whole output in $OUTPUTS, and return its path. Only the latest 20 are kept."""
        content = output.encode(errors="replace")
        path = self._outputs / f"{short_hash(content, 8)}.txt"
        self._outputs.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        self._saved = [*(other for other in self._saved if other != path), path]
        if len(self._saved) > MAX_OUTPUTS:
            self._saved.pop(0).unlink(missing_ok=True)
        return f"$OUTPUTS/{path.name}"
