"""What all repositories share: the App, its one installation, and their credentials."""

import itertools
import secrets
import threading
import time
import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, Protocol, TypeVar

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from bot.demo.github.faults import InjectedFaults
from bot.demo.github.webhooks import Webhooks
from bot.demo.loopback_http import HttpRefusal, HttpReply, Json
from bot.github import load_manifest

MAINTAINER = "maintainer"


@cache
def _key() -> rsa.RSAPrivateKey:
    """Generate the stand-in App's RSA private key, once for each process."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class Hub:
    """The stand-in's shared state: the App, its installation, tokens, permissions and webhooks."""

    def __init__(self, folder: Path, url: str, slug: str) -> None:
        self.folder, self.url, self.api_url = folder.absolute(), url, f"{url}/api/v3"
        self.app_id, self.installation_id, self.slug = 4242, 77, slug
        self.private_key = _key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
        self.manifest = load_manifest()
        self.permissions: dict[str, str] = dict(self.manifest["default_permissions"])
        self.permissions_used: set[tuple[str, str]] = set()
        self.registrations: dict[str, Json] = {}  # manifests by their unused codes
        self.files: dict[str, HttpReply] = {}  # attachments, logs and artifacts, by path
        self.tokens: dict[str, float] = {}  # when each expires
        self.token_seconds = 3600
        self.webhooks, self.faults = Webhooks(), InjectedFaults()
        self.lock = threading.RLock()
        self._ids = itertools.count(1000)

    @property
    def bot(self) -> str:
        """The login of the App's bot account, such as `remend[bot]`."""
        return f"{self.slug}[bot]"

    def new_id(self) -> int:
        """Return the next unused id for a GitHub object."""
        return next(self._ids)

    def user(self, login: str | None) -> Json | None:
        """Return GitHub's JSON for the user or bot with this login, or None for a deleted account."""
        if login is None:
            return None
        kind = "Bot" if login.endswith("[bot]") else "User"
        return {"login": login, "id": zlib.crc32(login.encode()), "type": kind}

    def app(self, slug: str) -> Json:
        """Return GitHub's JSON for the App with this slug."""
        app_id = self.app_id if slug == self.slug else zlib.crc32(slug.encode())
        return {"id": app_id, "slug": slug, "name": slug, "html_url": f"{self.url}/apps/{slug}"}

    def host(self, content: bytes, media_type: str, folder: str = "user-attachments/assets") -> str:
        """Serve `content` at a new random URL that needs no credentials, and return the URL."""
        path = f"/{folder}/{secrets.token_hex(16)}"
        self.files[path] = HttpReply(200, content, {"Content-Type": media_type})
        return self.url + path

    def new_token(self) -> str:
        """Issue an installation access token that is valid for `token_seconds`."""
        token = f"ghs_{self.app_id}_{secrets.token_urlsafe(40)}.{secrets.token_urlsafe(330)}"
        self.tokens[token] = time.time() + self.token_seconds
        return token

    def expire_tokens(self) -> None:
        """Make every installation token issued so far invalid."""
        with self.lock:
            self.tokens = dict.fromkeys(self.tokens, 0)

    def check_token(self, token: str) -> None:
        """Raise a 401 refusal unless the installation token is known and has not expired."""
        if self.tokens.get(token, 0) <= time.time():
            raise HttpRefusal(401, "Bad credentials")

    def check_jwt(self, token: str) -> None:
        """Raise an HTTP refusal unless the JWT is this App's, and expires within ten minutes."""
        try:
            claims = jwt.decode(token, _key().public_key(), ["RS256"], {"require": ["exp", "iat", "iss"]})
        except jwt.InvalidTokenError:
            raise HttpRefusal(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise HttpRefusal(401, "'Expiration time' claim ('exp') is too far in the future")
        if str(claims["iss"]) != str(self.app_id):
            raise HttpRefusal(404, "Integration not found")

    def check_permission(self, name: str, level: str) -> None:
        """Record that a permission was needed, and raise a 403 refusal if the App lacks that level."""
        self.permissions_used.add((name, level))
        if self.permissions.get(name) not in (level, "write"):
            headers = {"X-Accepted-GitHub-Permissions": f"{name}={level}"}
            raise HttpRefusal(403, "Resource not accessible by integration", headers)


class OnHub(Protocol):
    """An object that belongs to a Hub, and so can use its lock."""

    @property
    def hub(self) -> Hub: ...


P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S", bound=OnHub)


def atomic(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """Decorate a method so that it runs under the hub's lock.

    Simulated users act from the caller's thread while the server answers the App in others.
    """

    @wraps(method)
    def locked(self: S, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self.hub.lock:
            return method(self, *args, **kwargs)

    return locked
