"""Installs one package from the conda channel $REMEND_CHANNEL into a prefix. No package's scripts run.

python conda.py SPEC PREFIX INDEX_CACHE [--alone]
"""

import asyncio
import os
import shutil
import ssl
import sys
import tempfile
from pathlib import Path

import rattler


async def fetch(channel: str, spec: str, prefix: Path, index: Path, alone: bool) -> None:
    """Install a conda package into `prefix`, with its dependencies unless `alone`."""
    gateway = rattler.Gateway(cache_dir=index)
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], [spec], gateway=gateway, virtual_packages=machine)
    if alone:
        records = [record for record in records if record.name.normalized == spec.split()[0]]
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        await rattler.install(
            records, prefix, cache_dir=Path(downloads), execute_link_scripts=False, show_progress=False
        )
    shutil.rmtree(prefix / "conda-meta")  # it records the channel's address, with any login
    if spec.startswith("openjdk"):
        for store in prefix.glob("**/lib/security/cacerts"):
            trust_the_hosts_authorities(store)


def trust_the_hosts_authorities(store: Path) -> None:
    """Replace a JDK's trust store with this machine's certificate authorities.

    A JDK reads no variable for this, and so could not otherwise reach a company's mirror.
    """
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

    authorities = [
        pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(der), f"host-{number}".encode())
        for number, der in enumerate(ssl.create_default_context().get_ca_certs(binary_form=True))
    ]
    if authorities:
        store.unlink()
        store.write_bytes(pkcs12.serialize_java_truststore(authorities, NoEncryption()))


if __name__ == "__main__":
    spec, prefix, index, *flags = sys.argv[1:]
    try:
        asyncio.run(fetch(os.environ["REMEND_CHANNEL"], spec, Path(prefix), Path(index), bool(flags)))
    except Exception as error:  # noqa: BLE001 (rattler's errors share no base class)
        print(error, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
