"""The warning that a copy of the faulty code remains unchanged elsewhere."""

from collections.abc import Iterator

from rapidfuzz.distance import Indel

from agents.evidence.file_change import FileChange
from agents.evidence.inline_test_code import inline_tests
from agents.evidence.statements import ParsedCode, Statement, decode, spelling, tokens_of
from agents.evidence.verification import Verification
from agents.evidence.warnings.finder import Found

MAX_FUNCTIONS = 10
MIN_WORDS = 3
MIN_LIKENESS = 0.9


def unchanged_twins(verification: Verification) -> Found:
    """Warn of each unchanged function that is a near copy of one that the proven patch fixes."""
    if not verification.proven:
        return
    added = [each for file in verification.change.code_files for each in file.added]
    changed = {holder for each in added for holder in (each, *each.ancestors())}
    functions = [(file, old) for file in verification.change.own_code_files for old in _old_functions(file)]
    for file, old in functions[:MAX_FUNCTIONS]:
        body = _body(old)
        names = {spelling(token) for token in tokens_of(old.walk()) if "identifier" in token.kind}
        rarest = max(names.intersection(body), key=len, default=None)
        if not rarest or len(body) < MIN_WORDS or _copies(file.new, body) >= _copies(file.old, body):
            continue
        faulty = [each.shape for each in file.gone if each.definition is old and each is not old]
        for path, other in _functions_near(verification, file, [old.name or rarest, rarest]):
            is_changed = other in changed or (path == file.path and _heads(other) == _heads(old))
            if not is_changed and _is_twin(other, body, faulty):
                name = f"`{other.name}`" if other.name else "This"
                yield path, other.line, f"{name} has the code that the patch fixes at {file.path}:{old.line}."


def _heads(function: Statement) -> list[list[str]]:
    """The shapes of a function's signature and of those around it, which identify it in either version."""
    return [each.shape for each in (function, *function.ancestors())]


def _copies(code: ParsedCode, body: list[str]) -> int:
    """How many functions in the code have exactly this body."""
    word = max(body, key=lambda word: word.isidentifier() and len(word)).encode()
    return sum(word in each.node.text and _body(each) == body for each in _outside_functions(code.top))


def _is_twin(other: Statement, body: list[str], faulty: list[list[str]]) -> bool:
    """True if the function's body is nearly the same as `body`, and has all the `faulty` statements.

    A patch that only adds lines leaves no faulty statement to look for. Only an exact copy of several
    statements then counts, since setters and one-line wrappers all look alike.
    """
    # Most are told apart by their text alone, which is far quicker than reading their statements.
    text = decode(other.node.text)
    absent = sum(word not in text for word in body if word.isidentifier())
    if absent > 2 * (1 - MIN_LIKENESS) * len(body):
        return False
    if not faulty:
        return len(_body_statements(other)) > 1 and _body(other) == body
    shapes = [each.shape for each in other.walk()]
    is_alike = Indel.normalized_similarity(body, _body(other)) >= MIN_LIKENESS
    return is_alike and all(shape in shapes for shape in faulty)


def _old_functions(file: FileChange) -> list[Statement]:
    """The old versions of the functions that the change edits in this file."""
    heads = [each.definition.shape for each in file.fresh if each.function]
    edited = [each for each in file.old.statements if not each.function and each.shape in heads]
    kept = {_label(each) for each in file.added} - {None}
    rewritten = [each.definition for each in file.gone if each.function or _label(each) in kept]
    # With a second function of that head, as a new class brings, it is not known which one was edited.
    sides = [[each.shape for each in code.statements] for code in (file.old, file.new)]
    alike = [each for each in edited if all(shapes.count(each.shape) == 1 for shapes in sides)]
    return [each for each in dict.fromkeys([*rewritten, *alike]) if _body(each)]


def _label(statement: Statement) -> str | None:
    """A statement's name, or else its first word. None for a bare block."""
    return statement.name or next(iter(statement.words), None)


def _functions_near(
    verification: Verification, file: FileChange, words: list[str]
) -> Iterator[tuple[str, Statement]]:
    """Yield the path and each non-test declaration of this file, and of a few that contain the words."""
    found: dict[str, ParsedCode] = {file.path: file.new}
    for word in dict.fromkeys(words):
        found |= {
            path: code
            for path, code in verification.change.code_with(word, file, most=6)
            if path not in found
        }
    for path, code in found.items():
        tests = set(code.top if verification.change.is_test(path) else inline_tests(code))
        tops = [top for top in code.top if top not in tests]
        yield from ((path, each) for each in _outside_functions(tops))


def _outside_functions(statements: list[Statement]) -> Iterator[Statement]:
    """Yield the statements, at any depth, that are not inside a function's body."""
    for each in statements:
        if not each.function:
            yield each
            yield from _outside_functions(each.children)


def _body_statements(definition: Statement) -> list[Statement]:
    """The statements in a function's body, at any depth, without docstrings."""
    return [each for each in definition.walk() if each.function and not each.is_docstring]


def _body(definition: Statement) -> list[str]:
    """The words of a function's body. Other declarations have none."""
    inner = _body_statements(definition)
    functions = definition.node.source.language.naming.functions - {"function_type"}
    own: list[str] = []
    for at, token in enumerate(definition.tokens):
        if token.kind == "=>" and token.parent and token.parent.kind in functions:
            own = definition.words[at + 1 :]
            break
    return own + [word for each in inner for word in each.words if word not in ("async", "await")]
