"""The servers that Remend knows how to start for tests."""

import re
from collections.abc import Mapping
from shlex import quote

from agents.environments.config import SERVICES, Service
from agents.environments.toolchains import Requirement, ToolchainKind

_POSTGRES = ToolchainKind("PostgreSQL", "postgresql", "initdb", others=("/usr/lib/postgresql/*/bin/initdb",))
_REDIS = ToolchainKind("Redis", "redis-server", "redis-server")


def requirements(service: Service) -> list[Requirement]:
    """The server programs, PostgreSQL or Redis, that a service's start command runs."""
    return [
        Requirement(tool) for tool in (_POSTGRES, _REDIS) if re.search(rf"\b{tool.program}\b", service.start)
    ]


def from_container(image: str, env: Mapping[str, str], ports: str) -> Service | None:
    """A local Redis or PostgreSQL service to replace a workflow's container. None for other images.

    It sets no variables: the job's own tell tests where it is.
    """
    name = image.partition(":")[0].rpartition("/")[2]
    if name in ("redis", "valkey"):
        port = _published_port(ports, 6379)
        return Service(start=f"{SERVICES['redis']['start']} --port {port}", ready=f"redis-cli -p {port} ping")
    if name not in ("postgres", "postgis", "pgvector"):
        return None
    user = _safe_name(env.get("POSTGRES_USER"), "postgres")
    database, port = _safe_name(env.get("POSTGRES_DB"), user), _published_port(ports, 5432)
    start = str(SERVICES["postgres"]["start"]).replace("--username=postgres", f"--username={quote(user)}")
    server = f"-h 127.0.0.1 -p {port} -U {quote(user)}"
    ready = f"psql {server} -c '' {quote(database)} || createdb {server} {quote(database)}"
    return Service(start=f"{start} -p {port}", ready=ready)


def _published_port(ports: str, inner: int) -> int:
    """The host port that a container's `ports` map to port `inner`, or else `inner` itself."""
    found = re.search(rf"(\d{{4,5}}):{inner}\b", ports)
    return int(found[1]) if found else inner


def _safe_name(given: str | None, default: str) -> str:
    """The given PostgreSQL user or database name if it is a plain one, or else the default."""
    return given if given and re.fullmatch(r"\w[\w-]{0,62}", given, re.ASCII) else default
