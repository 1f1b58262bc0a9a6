"""The style of a repository's commit titles, from its history and from the rules that it enforces."""

import re
from collections import Counter

from pydantic import BaseModel

from agents.workspace.repository import Repository

HISTORY, EXAMPLES = 30, 6
MIN_HISTORY, MIN_SHARE = 5, 0.7
MAX_RULES_BYTES = 200_000
TYPES = ["fix", "feat", "docs", "test", "refactor", "perf", "style", "build", "ci", "chore", "revert"]

_CONVENTIONAL = re.compile(r"(?P<type>[A-Za-z]+)(?:\((?P<scope>[^()]+)\))?(?P<breaks>!?): +(?P<subject>.+)")
_COMMITLINT = re.compile(r"(?:\.config/|\.github/)?\.?commitlint(?:rc|\.config)(?:\.\w+)?")
_MAY_ENFORCE = re.compile(r"package\.json|\.pre-commit-config\.ya?ml|\.github/workflows/[^/]+")
_ENFORCES = re.compile(r"commitlint|semantic-pull-request|conventional-pre-commit|id: *commitizen")
_TYPE_BY_VERB = {
    "feat": "add|support|allow|implement|introduce",
    "docs": "document",
    "refactor": "rename|move",
}


class TitleStyle(BaseModel, frozen=True):
    """A repository's rules for commit titles, with recent titles as examples."""

    examples: list[str] = []
    types: list[str] = []
    """The Conventional Commits types that are allowed. Empty if the repository does not use them."""
    scopes: list[str] = []
    max_length: int = 100
    lower_case: bool = True

    def apply(self, title: str, kind: str | None = None) -> str:
        """Rewrite a title as `type(scope): subject`, if the repository uses Conventional Commits.

        A title without a type gets `kind`, or else one guessed from its first verb. A disallowed type is
        replaced and a disallowed scope dropped. The subject's case and the length are made to fit the rules.
        """
        if not self.types:
            return title
        given = _CONVENTIONAL.fullmatch(title := " ".join(title.split()))
        known = {name.lower(): name for name in (*TYPES, *self.types)}
        if given and given["type"].lower() in known:
            kind = known[given["type"].lower()]
            scope, breaks, subject = given["scope"], given["breaks"], given["subject"]
        else:
            verbs = (name for name, verb in _TYPE_BY_VERB.items() if re.match(rf"(?i)(?:{verb})\b", title))
            kind, scope, breaks = kind or next(verbs, "fix"), None, ""
            subject = re.sub(r"(?i)^fix(?:e[sd])? +(?=\S)", "", title) if kind == "fix" else title
        kind = next(each for each in (kind, "fix", "chore", self.types[0]) if each in self.types)
        scope = f"({scope})" if scope and (not self.scopes or scope in self.scopes) else ""
        title = f"{kind}{scope}{breaks}: {_lower(subject) if self.lower_case else subject}"
        if len(title) > self.max_length:
            title = title[: self.max_length + 1].rpartition(" ")[0]
        return title.rstrip(". ")


def read_title_style(repository: Repository, commit: str) -> TitleStyle:
    """Work out the commit title style from the repository's commitlint rules, or else its recent commits."""
    rows = repository.line("log", "--no-merges", f"-{HISTORY}", "--format=%an%x00%s", commit).split("\n")
    commits = (row.partition("\0") for row in rows)
    titles = [re.sub(r" \(#\d+\)$", "", title)[:120] for by, _, title in commits if not by.endswith("[bot]")]
    examples = titles[:EXAMPLES] if len(titles) >= MIN_HISTORY else []
    if (rules := _rules(repository, commit)) is not None:
        length = re.search(r"header-max-length\W+2\W+always\W+(\d+)", rules)
        return TitleStyle(
            examples=examples,
            types=_allowed(rules, "type-enum") or TYPES,
            scopes=_allowed(rules, "scope-enum"),
            max_length=int(length[1]) if length else 100,
            lower_case=not re.search(r"subject-case\W+(?:0|2\W+always\W+sentence)", rules),
        )
    typed = [each for each in map(_CONVENTIONAL.fullmatch, titles) if each and each["type"] in TYPES]
    if not examples or len(typed) < MIN_SHARE * len(titles):
        return TitleStyle(examples=examples)
    cases = Counter(each["subject"][0].isupper() for each in typed)
    return TitleStyle(examples=examples, types=TYPES, lower_case=cases[False] >= cases[True])


def _rules(repository: Repository, commit: str) -> str | None:
    """Return the text of the files that enforce commit title rules, or None if there are none.

    They are not parsed, since commitlint's configuration may be a program.
    """
    found = []
    for path, entry in repository.entries(commit).items():
        is_commitlint = _COMMITLINT.fullmatch(path)
        if entry.size > MAX_RULES_BYTES or not (is_commitlint or _MAY_ENFORCE.fullmatch(path)):
            continue
        if file := repository.read(commit, path):
            text = file.content.decode(errors="replace")
            if is_commitlint or _ENFORCES.search(text):
                found.append(text)
    return "\n".join(found) if found else None


def _allowed(rules: str, name: str) -> list[str]:
    """Return the values that a commitlint rule such as `type-enum` allows, from JavaScript, JSON or YAML."""
    in_brackets, by_dashes = r"\[([^\]]*)\]", r"- ((?:-[ ]+\S+\s+)+)"
    found = re.search(rf"{name}\W+2\W+always\W*?(?:{in_brackets}|{by_dashes})", f"{rules}\n")
    if not found:
        return []
    without_comments = re.sub(r"(?://|#).*", "", found[1] or found[2] or "")
    return re.findall(r"\w[\w/-]*", without_comments)


def _lower(subject: str) -> str:
    """Lower-case a subject's first word. A name with inner capitals is put in backticks for commitlint."""
    first, space, rest = subject.partition(" ")
    if not first[:1].isupper():
        return subject
    is_name = first[1:] != first[1:].lower()
    first = f"`{first}`" if is_name else first.lower()
    return first + space + rest
