"""Starting a Ray cluster of our own, or joining one that is there.

Every private name of Ray's that the package uses is in this file. They are why pyproject.toml pins its release.
"""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any
from unittest import mock

from netsentinel.support.errors import NetSentinelError

LOCAL, AUTO = "local", "auto"
PATIENCE = 5  # seconds for the head to answer
HTTP2_PREFACE, HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\4"  # a client's greeting, and the reply's type
NO_NODE = "No node info found"  # in Ray's words
CUT_SHORT = "Error: the analysis was cut short. Ray ends it when the head or this machine's node stops; run it again"
WITNESS = """
import shutil, sys
if not sys.stdin.read():
    shutil.rmtree(sys.argv[2], ignore_errors=True)
    sys.exit(sys.argv[1])
"""
STORE_PER_CORE = 96 << 20  # bytes; the object store holds only what is on its way between two workers

# Ray reads its settings from the environment, most of them as it is imported.
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # it answers SIGTERM with a stack trace
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: loopback, and no looking for the route to 8.8.8.8
}
PROMPT = {"RAY_NUM_REDIS_GET_RETRIES": "2"}  # not twenty, of 40 s each


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A Python caller that has connected to Ray itself says `auto`, and stays connected."""
    if not find_spec("ray"):
        raise NetSentinelError("--cluster needs Ray: in NetSentinel's folder, run pip install '.[cluster]'")
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, QUIET | (_own_token() if address == LOCAL else PROMPT)))
        import ray

        if not ray.is_initialized():
            stack.enter_context(_started() if address == LOCAL else _joined(address))
        elif address != AUTO:
            raise NetSentinelError('this process is already connected to Ray; pass cluster="auto" to use that cluster')
        yield


def _own_token() -> dict[str, str]:
    """Other users can reach loopback too, and whoever can reach Ray can run code as us."""
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


@contextmanager
def discreetly() -> Iterator[None]:
    """While Ray starts or connects. It has no settings for these."""
    with (
        mock.patch("ray._private.node.Node.start_api_server"),  # it calls cloud metadata services, come what may
        mock.patch("ray._private.worker.listen_error_messages"),  # it prints pages about a death, on standard output
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # in case Ray was imported before `QUIET`
    ):
        yield


@contextmanager
def _started() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="ray-") as private, ExitStack() as stack:
        options = {
            "include_dashboard": False,
            "object_store_memory": STORE_PER_CORE * (os.cpu_count() or 1),
            "resources": {"TPU": 0},  # if it finds one, it asks Google's metadata service about it
            "_temp_dir": f"{private}/t",  # Ray opens its own folder to everybody
        }
        try:
            stack.enter_context(_session(LOCAL, private, **options))
        except Exception as error:  # Ray has no type of its own for these
            cause = str(error).strip().rpartition("\n")[2]
            remedy = "; set TMPDIR to a shorter path" * ("AF_UNIX" in cause)
            raise NetSentinelError(f"Ray could not start: {cause}{remedy}") from error
        yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    from ray._private.services import find_node_ids

    if address != AUTO:
        _knock(address)
    with ExitStack() as stack:
        try:
            if not find_node_ids():  # Ray would wait a minute for one
                raise RuntimeError(NO_NODE)
            stack.enter_context(_session(address))
        except Exception as error:
            raise NetSentinelError(_why_not_joined(address, error)) from error
        yield


@contextmanager
def _session(address: str, scratch: str = "", **options: Any) -> Iterator[None]:
    import ray
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined, unused-ignore]

    AuthenticationTokenLoader.instance().reset_cache()  # it may hold an earlier cluster's token
    try:
        with discreetly(), _keeping_handler(signal.SIGTERM):
            ray.init(address, log_to_driver=False, logging_level="critical", **options)
        with _last_words(CUT_SHORT, scratch):
            yield
    finally:
        ray.shutdown(wait_for_processes=True)


@contextmanager
def _keeping_handler(number: signal.Signals) -> Iterator[None]:
    """Ray puts its own in place of the caller's, and never puts that back."""
    handler = signal.getsignal(number)
    try:
        yield
    finally:
        if handler is not None and signal.getsignal(number) != handler:
            signal.signal(number, handler)


@contextmanager
def _last_words(words: str, scratch: str) -> Iterator[None]:
    """Ray can end this process at once and in silence, so it takes another to say why, and to remove `scratch`."""
    command = [sys.executable, "-ISc", WITNESS, words, scratch]
    witness = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        yield
    finally:
        witness.communicate(b"ended as it should")


def _knock(address: str) -> None:
    """Ray itself would try for minutes."""
    parts = re.fullmatch(r"\[?([\w.:-]+)\]?:(\d{1,5})", address)
    if not parts or int(parts[2]) > 0xFFFF:
        raise NetSentinelError(f"--cluster takes local, auto, or the HOST:PORT that `ray start` printed, not {address}")
    try:
        with socket.create_connection((parts[1], int(parts[2])), PATIENCE) as link:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                link.sendall(HTTP2_PREFACE)
                if link.recv(4, socket.MSG_WAITALL)[3:] != HTTP2_SETTINGS:
                    raise OSError("something else listens there")
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).lower()
        raise NetSentinelError(
            f"Ray does not answer at {address} ({cause}); give the address that `ray start --head` printed, or local"
        ) from error


def _why_not_joined(address: str, error: Exception) -> str:
    from ray.exceptions import AuthenticationError

    said = f"{error} {error.__cause__}"
    if isinstance(error, AuthenticationError):
        return "Ray's authentication failed; set RAY_AUTH_MODE and the token here as they are on the cluster's head"
    if versions := re.findall(r"Ray: (\S+)\s+Python: (\S+)", said):
        theirs, ours = (f"Ray {ray} on Python {python}" for ray, python in (versions[0], versions[-1]))
        return f"the cluster has {theirs}, and this is {ours}; install the same everywhere"
    if address == AUTO:
        return "no Ray cluster is running on this machine; start one with `ray start`, or give --cluster local"
    if NO_NODE in said:
        return f"this machine is not in the cluster; first run: ray start --address {address} --num-cpus 0"
    return f"no Ray cluster answers at {address}; give the address that `ray start --head` printed, or local"
