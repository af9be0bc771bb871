"""Join the Ray cluster that RAY_ADDRESS names, or start a private Ray on this machine.

Ray reads its settings when it is imported, so it is imported nowhere before `connected` runs.
"""

import contextlib
import io
import logging
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any
from unittest import mock
from weakref import WeakSet

from harken.corpus.errors import UsageError
from harken.corpus.io.scratch import scratch
from harken.jobs.runtime.gpus import hide_unusable_gpus

_SETTINGS = {
    # Below this level Ray Data logs the values of rows.
    "RAY_DATA_LOG_LEVEL": "CRITICAL",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # The default, whose requests for nodes a pool limits.
    "RAY_DATA_CLUSTER_AUTOSCALER": "RATE_BASED",
    "RAY_BACKEND_LOG_LEVEL": "fatal",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the current folder and build an environment from it.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Or a stray call after the shutdown would start a Ray with its own, open defaults.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    # Hides a node's GPUs from a worker that was given none.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
    # Each worker has one core, and a tokenizer would start a thread for every core of the node.
    "TOKENIZERS_PARALLELISM": "false",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
}
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
_PRIVATE = {
    # Despite its name, this keeps every listener on 127.0.0.1 on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Ray would send the metrics that its processes exchange through the user's web proxy.
    "no_grpc_proxy": "127.0.0.1,localhost",
    "RAY_enable_metrics_collection": "0",
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
    # Other users of this machine can reach loopback. With a token given, Ray writes none to disk.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
_LONGEST_SOCKET_PATH = 103 if sys.platform == "darwin" else 107
streams = WeakSet[Generator[Any, None, None]]()
"""The results of pools."""


def is_embedded() -> bool:
    """Whether jobs start their own Ray. `ray job submit` sets the address, as a user may."""
    return os.environ.get("RAY_ADDRESS", "local") in ("", "local")


def check_temporary_folders() -> None:
    """Refuse a folder that the user chose and that cannot work, before any input is read."""
    with scratch():
        pass
    if is_embedded() and os.environ.get("RAY_TMPDIR"):
        with _ray_folder():
            pass


@contextlib.contextmanager
def connected() -> Iterator[None]:
    """Ray, until the outermost of these blocks ends."""
    is_running = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    with contextlib.nullcontext() if is_running else _connection():
        earlier = streams.copy()
        try:
            yield
        except BaseException:
            # A job that fails leaves its pool open, and only a running Ray can free its cores.
            for stream in streams - earlier:
                stream.close()
            raise


@contextlib.contextmanager
def _connection() -> Iterator[None]:
    os.environ.update(_SETTINGS | (_PRIVATE if is_embedded() else {}))
    on_terminate = signal.getsignal(signal.SIGTERM)
    gpus = hide_unusable_gpus() if is_embedded() else 0
    with _muted():
        import ray

    with (
        _ray_folder() as folder,
        _reaped(folder) if is_embedded() else contextlib.nullcontext(),
        # Ray prints notices, of an actor's restart for one, where `--json` must stand alone.
        contextlib.redirect_stdout(io.StringIO()),
    ):
        try:
            # Ray puts the current folder on its workers' import path, where a user's `models.py`
            # would hide ours.
            with contextlib.chdir(folder), _muted():
                _start(str(folder / "ray"), gpus) if is_embedded() else _join()
            signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler prints a stack trace.
            yield
        finally:
            ray.shutdown()


@contextlib.contextmanager
def _ray_folder() -> Iterator[Path]:
    """Make a private folder for Ray's own, which are readable by all.

    TMPDIR is often too long for the socket paths in there, so Ray's own variable decides where.
    """
    with scratch("RAY_TMPDIR") as folder:
        session = "session_2026-01-01_00-00-00_000000_4194304"  # With the longest process id.
        socket = folder / "ray" / session / "sockets" / "plasma_store"
        excess = len(bytes(socket)) - _LONGEST_SOCKET_PATH
        if is_embedded() and excess > 0:
            raise UsageError(
                f"The path of the temporary folder {folder.parent} is too long for Ray's sockets. "
                f"Set RAY_TMPDIR to one of at most {len(bytes(folder.parent)) - excess} characters."
            )
        yield folder


@contextlib.contextmanager
def _reaped(folder: Path) -> Iterator[None]:
    """If this process is killed within the block, the Ray in the folder ends with it."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("reaper.py")), str(folder)]
    pipe, void = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=pipe, stdout=void, stderr=void, start_new_session=True
    ) as reaper:
        try:
            yield
        finally:
            reaper.kill()


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    """As it starts, Ray's native code prints that it was told to be quiet."""
    with open(os.dup(1), "wb") as out, open(os.dup(2), "wb") as err, open(os.devnull, "wb") as void:  # noqa: PTH123
        kept = {1: out, 2: err}
        for descriptor in kept:
            os.dup2(void.fileno(), descriptor)
        try:
            yield
        finally:
            for descriptor, file in kept.items():
                os.dup2(file.fileno(), descriptor)


def _start(folder: str, gpus: int) -> None:
    import ray
    from joblib import cpu_count
    from ray._private import ray_constants
    from ray._private.node import Node

    if ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError("Ray was imported before Harken could keep it on loopback.")
    # The API server asks the clouds' metadata addresses where it runs, and no setting stops that.
    # Nothing here needs it, so it never starts.
    with mock.patch.object(Node, "start_api_server"):
        ray.init(
            "local",
            # Ray would also count cores outside this process's affinity, and GPUs that fail.
            num_cpus=cpu_count(),
            num_gpus=gpus,
            logging_level=logging.CRITICAL,
            log_to_driver=False,
            _temp_dir=folder,
        )


def _join() -> None:
    import ray

    address = os.environ["RAY_ADDRESS"]
    if "://" in address:
        raise UsageError(
            f"RAY_ADDRESS is {address}, but a job runs on one of the cluster's nodes. Start it "
            "with `harken submit -- ...`, or unset RAY_ADDRESS to run on this machine."
        )
    try:
        ray.init(
            address,
            runtime_env={"env_vars": _SETTINGS},
            logging_level=logging.CRITICAL,
            log_to_driver=False,
        )
    except ConnectionError:
        raise UsageError(
            f"No Ray cluster answers at {address}. Unset RAY_ADDRESS to run on this machine."
        ) from None
