"""Which running Ray cluster a sweep is meant for, if any."""

import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from sweeps.errors import InputError

CONNECT_SECONDS = 5
HTTP2_GREETING, HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"  # how a gRPC client and server begin


def find_cluster(log: Callable[[str], None]) -> str | None:
    """Returns the address of the calling program's cluster, of RAY_ADDRESS, or of the one that `ray start` began."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        return str(ray.get_runtime_context().gcs_address)
    given = os.environ.get("RAY_ADDRESS")
    if given == "local":
        return None
    if given and given != "auto":
        if "://" in given:
            raise InputError(
                f"RAY_ADDRESS is {given}, but a sweep runs on a node of its cluster and needs the head's HOST:PORT; "
                "from elsewhere, use `ray submit` or `ray job submit`"
            )
        if fault := _fault(given):
            raise InputError(f"no Ray cluster answers at RAY_ADDRESS={given}: {fault}")
        return given
    recorded = _recorded_address()
    if recorded and not _fault(recorded):
        return recorded
    absence = f"Ray cluster at {recorded} no longer answers" if recorded else "machine is not part of a Ray cluster"
    if given:
        raise InputError(f"the sweep is meant for a running cluster, but {'the' if recorded else 'this'} {absence}")
    if recorded:
        log(f"The {absence}; starting a private Ray on this machine.")
    return None


def _recorded_address() -> str | None:
    """Returns what `ray start` noted. Ray's own search would also settle for any Ray in the process table."""
    temporary = os.environ.get("RAY_TMPDIR") or (sys.platform == "linux" and os.environ.get("TMPDIR")) or "/tmp"
    record = Path(temporary, "ray", "ray_current_cluster")
    try:
        # Anyone can write there, and the user's code must not go to a stranger's cluster.
        return record.read_text(errors="replace").strip() if record.stat().st_uid == os.getuid() else None
    except OSError:
        return None


def _fault(address: str) -> str | None:
    """Returns why no Ray can be reached there. Ray would keep trying for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port):
            return "it should be HOST:PORT"
        with socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):  # the port may be Redis's by now
                connection.sendall(HTTP2_GREETING)
                if connection.recv(4, socket.MSG_WAITALL)[3:] != HTTP2_SETTINGS:
                    return "another program has that port"
    except (OSError, ValueError) as error:
        return str(error)
    return None
