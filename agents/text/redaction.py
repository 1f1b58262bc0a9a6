"""Keeps secrets out of everything that is stored, posted, logged or shown to a model."""

import base64
import json
import re
import threading
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

MASK = "[redacted]"
MIN_SECRET_LENGTH = 8  # a shorter value would match ordinary words

# Each shape starts with a literal, so the search is quick. The look-behind that follows the literal stops a
# match inside a longer word, and with it any second scan of that word.
_TOKENS = [
    re.compile(rf"{prefix}(?<![A-Za-z0-9]{prefix}){rest}")
    for prefix, rest in {
        "ghs_": r"[A-Za-z0-9._-]{36,}",
        "gh": r"[pour]_[A-Za-z0-9]{36,}",
        "github_pat_": r"[A-Za-z0-9]{22}_\w{36,}",
        "glpat-": r"[\w.-]{20,}",
        "sk-": r"(?:(?:ant-[a-z]+\d\d|proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{32,})",
        "[sr]k_live_": r"[A-Za-z0-9]{20,}",
        "A[KS]IA": r"[A-Z0-9]{16}\b",
        "AIza": r"[\w-]{35}",
        "xox[abeprs]-": r"\d[A-Za-z0-9-]{9,}",
        "npm_": r"[A-Za-z0-9]{36,}",
        "pypi-AgE": r"[\w-]{40,}",
        "hf_": r"[A-Za-z0-9]{34,}",
        "gsk_": r"[A-Za-z0-9]{48,}",
        "dckr_pat_": r"[\w-]{20,}",
        r"SG\.": r"[\w-]{22}\.[\w-]{43}",
        "eyJ": r"(?<![_-]eyJ)[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
    }.items()
]
_RANDOM = r"(?=[\w.~+/=-]{0,40}\d)"  # a digit sets a credential apart from a word or a variable's name
_BREAK = r"(?>(?:\s|\\[rn])+)"
# These are secret because of what stands before them, which is kept.
_LABELLED = [
    re.compile(
        rf"(-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----{_BREAK}"
        rf"(?:[\w-]{{1,20}}: [\w,-]{{1,80}}{_BREAK}){{0,3}})"
        rf"[A-Za-z0-9+/=]{{20,}}+(?>(?:{_BREAK}(?:[A-Za-z0-9+/=]{{20,}}+|[A-Za-z0-9+/=]++(?={_BREAK}-----END)))*)"
    ),
    re.compile(rf"(://[\w.%+-]{{0,100}}:){_RANDOM}[\w.~%!*+=-]{{10,}}+(?=@)"),
    re.compile(rf"""(:(?<=(?i:authorization):) ?["']?(?i:basic|bearer|token) ){_RANDOM}[\w.~+/=-]{{16,}}"""),
    re.compile(r"(hooks\.slack\.com/services/)T\w+/B\w+/\w{20,}"),
]


class Redactor:
    """Masks known secrets, in their common encodings, and whatever has the shape of a token."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._forms: tuple[str, ...] = ()
        self._lock = threading.Lock()
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        """Register a secret to mask, with its common encodings. One under 8 characters is ignored.

        It is safe to call while other threads redact.
        """
        forms = {form for form in _forms(secret.strip()) if len(form) >= MIN_SECRET_LENGTH}
        with self._lock:
            self._forms = tuple(sorted(forms.union(self._forms), key=len, reverse=True))

    def __call__(self, text: str) -> str:
        """Return the text with known secrets and anything that looks like a credential masked."""
        for form in self._forms:
            text = text.replace(form, MASK)
        for shape in _LABELLED:
            text = shape.sub(rf"\1{MASK}", text)
        for shape in _TOKENS:
            text = shape.sub(MASK, text)
        return text

    def holds_secret(self, data: bytes) -> bool:
        """Whether the data contains a registered secret, in any of its encodings.

        Text that only looks like a token does not count, since test data is full of made-up tokens.
        """
        return any(form.encode() in data for form in self._forms)


def _forms(secret: str) -> Iterator[str]:
    """Yield the ways a secret may be spelled: plain, URL-quoted, JSON-escaped, base64, and PEM lines.

    Yields nothing for a secret too short to mask safely.
    """
    if len(secret) < MIN_SECRET_LENGTH:
        return
    yield from (secret, quote(secret), quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1])
    if "-----BEGIN " in secret:
        yield from re.findall(r"[A-Za-z0-9+/=]{16,}", secret.replace("\\n", "\n"))
    data = secret.encode()
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        # Inside a longer value, such as `user:secret`, it starts at one of three offsets in a group, and
        # the characters at its two ends depend on its neighbours.
        for offset in range(3):
            first, last = (offset * 8 + 5) // 6, (offset + len(data)) * 8 // 6
            yield encode(bytes(offset) + data)[first:last].decode()
