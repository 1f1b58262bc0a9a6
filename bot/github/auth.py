"""The App's two credentials: its JWT, and a token for each installation."""

import threading
import time

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from githubkit import GitHubCore
from githubkit.auth.app import AppAuth
from githubkit.cache import MemCacheStrategy

from agents.errors import InputError
from bot.github.api import Api, Credentials
from bot.github.models import Token

RENEW_BEFORE = 300  # seconds; a download or a fetch that starts with a token should end with it too


class AppJwt(Credentials):
    """Authenticates as the App itself, with a JWT."""

    def __init__(self, app_id: int | str, private_key: str) -> None:
        """Check the App's private key. Raises InputError unless it is an unencrypted RSA key in PEM."""
        try:
            key = load_pem_private_key(private_key.encode(), None, unsafe_skip_rsa_key_validation=True)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, RSAPrivateKey):
            raise InputError("the App's private key is not an RSA key in PEM format without a password")
        self._app_id, self._key = app_id, private_key
        self._auth = self._new_auth()
        self._lock = threading.Lock()

    def get(self, renew: bool = False) -> str:
        """Return the App's cached JWT. `renew` forces a newly signed one."""
        with self._lock:
            if renew:
                self._auth = self._new_auth()
            return self._auth.get_jwt()

    def _new_auth(self) -> AppAuth:
        """Make a githubkit JWT signer with an empty cache of its own."""
        # githubkit's default cache is global and keyed by App id alone, so it would outlive a changed key.
        return AppAuth(GitHubCore(cache_strategy=MemCacheStrategy()), self._app_id, self._key)


class InstallationToken(Credentials):
    """Authenticates as one installation of the App, with a cached access token.

    githubkit's own token flow cannot renew a token that expired early, nor tell that one is new.
    """

    def __init__(self, app: Api, installation_id: int) -> None:
        self._app, self._id = app, installation_id
        self._token, self._good_until = "", 0.0
        self._lock = threading.Lock()

    def get(self, renew: bool = False) -> str:
        """Return the access token, fetching a new one if it is about to expire or `renew` is set."""
        with self._lock:
            if renew or time.time() >= self._good_until:
                answer = self._app.create(
                    Token, lambda: self._app.rest.apps.create_installation_access_token(self._id)
                )
                expiry = answer.expires_at.timestamp() if answer.expires_at else time.time() + 3600
                self._token, self._good_until = answer.token, expiry - RENEW_BEFORE
                self.made_at = time.monotonic()
            return self._token

    def separate(self) -> Credentials:
        """Return new credentials for the same installation, which will fetch their own token."""
        return InstallationToken(self._app, self._id)
