"""The tools that agents share. A class is a tool: its docstring and fields are what the model reads."""

from typing import Any, ClassVar

from pydantic import BaseModel, Field

from agents.code.edits import apply_edit, encode_like
from agents.code.syntax import new_syntax_error
from agents.environments import Result, advice
from agents.errors import ToolError
from agents.journal import Message
from agents.journal.submissions import Text
from agents.reports.runner_output import failures_only
from agents.runtime.context import ToolContext
from agents.text import clip, printable
from agents.workspace.artifacts import only_runs_tests
from agents.workspace.files import Files, clean_path
from agents.workspace.git_rules import LeftOut

MAX_NAMED = 20
MAX_OUTPUT = 20_000
OUTSIDE = ("/", "$SCRATCH", "$OUTPUTS")


class Tool(BaseModel):
    tool: ClassVar[str]
    edits: ClassVar[bool] = False

    def use(self, ctx: ToolContext) -> str:
        """Carry out the tool call and return the text to show the model. Raises ToolError on failure."""
        raise NotImplementedError


class SearchSymbol(Tool):
    """Show the source of a function, class or other definition in the repository."""

    tool = "search_symbol"
    name: Text = Field(description="Such as `parse` or `Lexer.parse`.")
    within: str | None = Field(None, description="A file, folder, glob, class or module.")

    def use(self, ctx: ToolContext) -> str:
        """Return the source of the definitions with this name, or a list if there are many."""
        return ctx.code.search_symbol(self.name, self.within)


class FindReferences(Tool):
    """Find the uses of a name, each with its enclosing function."""

    tool = "find_references"
    name: Text

    def use(self, ctx: ToolContext) -> str:
        """Return the lines of code that use the name, grouped by file and function."""
        return ctx.code.find_references(self.name)


class SearchText(Tool):
    """Find the lines in the repository that match a regular expression."""

    tool = "search_text"
    pattern: str
    path: str | None = Field(None, description="A file, folder or glob.")

    def use(self, ctx: ToolContext) -> str:
        """Return the lines that match the pattern, grouped by file and function."""
        return ctx.code.search_text(self.pattern, self.path)


class Outline(Tool):
    """List a file's definitions, with signatures and lines."""

    tool = "outline"
    path: str

    def use(self, ctx: ToolContext) -> str:
        """Return the file's definitions with their signatures and line ranges."""
        return ctx.code.outline(self.path)


class ReadFile(Tool):
    """Read a file of the repository, or its lines from `start` to `end`, counted from 1."""

    tool = "read_file"
    path: str
    start: int | None = None
    end: int | None = None

    def use(self, ctx: ToolContext) -> str:
        """Return the file's numbered lines, or a listing for a folder. Outside paths raise ToolError."""
        if self.path.startswith(OUTSIDE) and self.path != "/":
            raise ToolError("Give a path relative to the repository's root. For any other file, use `run`.")
        if ctx.code.is_folder(self.path):
            return ctx.code.list_files(self.path)
        return ctx.code.read_file(self.path, self.start, self.end)


class ListFiles(Tool):
    """List the files in a folder, those that match a glob, or all."""

    tool = "list_files"
    path: str | None = None

    def use(self, ctx: ToolContext) -> str:
        """Return a listing of the files in the folder or glob, or of the whole repository."""
        return ctx.code.list_files(self.path)


class EditFile(Tool):
    """Replace the text `old`, which must occur once in the file, with `new`."""

    tool = "edit_file"
    edits = True
    path: str
    old: str
    new: str

    def use(self, ctx: ToolContext) -> str:
        """Replace the text in the file, and return the edited lines and any new syntax error."""
        edited = apply_edit(self.path, ctx.files.read(self.path).content, self.old, self.new)
        return _with_left_out_notes(edited.note, _write(ctx, self.path, edited.content))


class WriteFile(Tool):
    """Create a file in the repository, or replace all of one."""

    tool = "write_file"
    edits = True
    path: str
    content: str

    def use(self, ctx: ToolContext) -> str:
        """Write the file, keeping an existing one's encoding and line endings, and report syntax errors."""
        previous = ctx.files.repository.read(ctx.files.tree, clean_path(self.path))
        before = previous.content if previous else None
        content = encode_like(before, self.content)
        left_out = _write(ctx, self.path, content)
        if clean_path(self.path) in left_out:
            return _with_left_out_notes(f"{self.path} was not written.", left_out)
        error = new_syntax_error(self.path, before or b"", content)
        return _with_left_out_notes(f"Wrote {self.path}. {error or ''}".strip(), left_out)


class DeleteFile(Tool):
    """Delete a file."""

    tool = "delete_file"
    edits = True
    path: str

    def use(self, ctx: ToolContext) -> str:
        """Delete the file from the agent's files and return a confirmation."""
        return _with_left_out_notes(f"Deleted {self.path}.", ctx.files.delete(self.path))


class RevertFile(Tool):
    """Put a file back as it was before this run changed it."""

    tool = "revert_file"
    edits = True
    path: str

    def use(self, ctx: ToolContext) -> str:
        """Restore the file to its baseline version and return a confirmation."""
        return _with_left_out_notes(f"Reverted {self.path}.", ctx.files.revert(self.path))


class RunCommand(Tool):
    """Run Bash at the repository's root. What it changes there joins the patch, and `git diff` shows that."""

    tool = "run"
    command: Text

    def use(self, ctx: ToolContext) -> str:
        """Run the command in the sandbox, and return its exit code, output and effect on the files."""
        result = ctx.environment.run(ctx.files.tree, self.command, for_agent=True)
        lines = ["[/tmp is emptied after each command. $SCRATCH is kept.]"] if "/tmp" in self.command else []
        return "\n".join([*lines, describe_result(ctx, result), *self._keep(ctx, result)])

    def _keep(self, ctx: ToolContext, result: Result) -> list[str]:
        """Add the command's file changes to the patch, and return lines that describe them."""
        before = ctx.files.tree
        left_out = result.left_out | ctx.files.adopt(result.tree)
        return [*_changes_since(before, ctx.files), *_left_out_notes(left_out)]


class TryCommand(RunCommand):
    """Run Bash at the repository's root. What it changes there is undone afterwards."""

    def _keep(self, ctx: ToolContext, result: Result) -> list[str]:
        """Discard the command's file changes, and return a note if there were any."""
        return ["[What it changed was thrown away.]"] if result.tree != ctx.files.tree else []


class Reply(BaseModel):
    """End your turn with no submission: to answer a question, or to ask one that blocks the work."""

    text: Text


READ: tuple[type[Tool], ...] = (SearchSymbol, FindReferences, SearchText, Outline, ReadFile, ListFiles)
ACT: tuple[type[Tool], ...] = (EditFile, WriteFile, DeleteFile, RevertFile, RunCommand)


def describe_result(ctx: ToolContext, result: Result, limit: int = MAX_OUTPUT) -> str:
    """Describe a command's problems, exit code and output for the model.

    If the output is shortened, all of it is saved to a file that the text names.
    """
    lines = [f"{problem.summary}\n{problem.error}".strip() for problem in result.problems]
    if result.limit:
        lines.append(f"It was stopped: {result.limit}")
    if result.exit_code is not None:
        whole = advice.without_colours(result.output)
        shown = clip(whole, 50 * limit)  # This bounds the work of the filter.
        shown = clip(failures_only(shown) if only_runs_tests(result.command) else shown, limit)
        lines.append(f"Exit code {result.exit_code}.")
        if shown.split() != whole.split():
            lines.append(f"[Shortened. All of it is in {save_output(ctx, whole)}]")
        lines.append(shown)
    return "\n".join(lines)


def save_output(ctx: ToolContext, output: str) -> str:
    """Save a command's redacted output in the agent's scratch space, and return the file's path."""
    return ctx.environment.scratch_space.save_output(ctx.run_context.redact(output))


def _write(ctx: ToolContext, path: str, content: bytes) -> LeftOut:
    """Write a file for the agent, and return the paths left out of the patch, each with the reason.

    Raises ToolError if the content holds a server secret or the path is in $SCRATCH.
    """
    if ctx.run_context.redact.holds_secret(content):
        raise ToolError("That text holds one of the server's secrets, and cannot be part of a patch.")
    if path.startswith("$SCRATCH"):
        raise ToolError("This tool writes to the repository. To write to $SCRATCH, use `run`.")
    return ctx.files.write(path, content)


def _changes_since(tree: str, files: Files) -> list[str]:
    """Return lines that name the files added, changed and deleted since `tree`."""
    old, new = files.repository.entries(tree), files.repository.entries(files.tree)
    groups: dict[str, list[str]] = {}
    for path in files.repository.changed_paths(tree, files.tree):
        if path not in old:
            verb = "added to the patch"
        elif path in new:
            verb = "changed"
        else:
            verb = "deleted"
        groups.setdefault(verb, []).append(path)
    return [f"It {verb}: {_name_paths(paths)}" for verb, paths in groups.items()]


def _with_left_out_notes(note: str, left_out: LeftOut) -> str:
    """Append to `note` the reasons why files were left out of the patch."""
    return "\n".join([note, *_left_out_notes(left_out)])


def _left_out_notes(left_out: LeftOut) -> list[str]:
    """Return one line for each reason why files were left out of the patch, naming those files."""
    groups: dict[str, list[str]] = {}
    for path, cause in sorted(left_out.items()):
        groups.setdefault(cause, []).append(path)
    return [f"Left out of the patch: {_name_paths(paths)} ({cause})." for cause, paths in groups.items()]


def _name_paths(paths: list[str]) -> str:
    """Join the first few paths with commas, and count the rest."""
    more = f" and {len(paths) - MAX_NAMED:,} more" if len(paths) > MAX_NAMED else ""
    return printable(", ".join(paths[:MAX_NAMED])) + more


def tool_schema(name: str, purpose: str, arguments: type[BaseModel]) -> Message:
    """Build the function-calling schema of a tool from its name, description and argument model."""
    schema = arguments.model_json_schema()
    parameters = _simplify_schema(schema, schema.get("$defs", {}))
    parameters.pop("description", None)
    return {
        "type": "function",
        "function": {"name": name, "description": " ".join(purpose.split()), "parameters": parameters},
    }


def _simplify_schema(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Simplify a JSON schema by inlining references and dropping titles, unions and constraints.

    Every provider accepts the result, and it costs fewer tokens.
    """
    if "$ref" in schema:
        return _simplify_schema(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    plain: dict[str, Any] = {
        key: schema[key] for key in ("type", "description", "enum", "required") if key in schema
    }
    if "anyOf" in schema:
        first = _simplify_schema(schema["anyOf"][0], definitions)
        must_say_null = "default" not in schema and {"type": "null"} in schema["anyOf"]
        return first | plain | ({"type": [first["type"], "null"]} if must_say_null else {})
    if "items" in schema:
        plain["items"] = _simplify_schema(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {
            name: _simplify_schema(part, definitions) for name, part in schema["properties"].items()
        }
    return plain
