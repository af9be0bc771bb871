"""Join the Ray cluster that RAY_ADDRESS names, or start a private Ray on this machine.

A job reaches this through its `Session`.
"""

import contextlib
import io
import logging
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harken.corpus.errors import UsageError
from harken.corpus.io.scratch import scratch
from harken.jobs.runtime import private_ray
from harken.jobs.runtime.gpus import hide_unusable_gpus

_SETTINGS = {
    # Below this level Ray Data logs the values of rows.
    "RAY_DATA_LOG_LEVEL": "CRITICAL",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # The default, whose requests for nodes `restrain_actors` limits.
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


def is_cluster() -> bool:
    """Say whether a job joins a cluster. `ray job submit` sets the address, as a user may."""
    if os.environ.get("RAY_ADDRESS", "local") not in ("", "local"):
        return True
    return _is_running() and not private_ray.was_started_here()


def check_temporary_folders() -> None:
    """Refuse a folder that the user chose and that cannot work, before any input is read."""
    with scratch():
        pass
    if os.environ.get("RAY_TMPDIR") and not (is_cluster() or _is_running()):
        with _ray_folder():
            pass


def connected() -> contextlib.AbstractContextManager[None]:
    """Reach Ray for the length of a block. One that is already running is used, and left so."""
    return _quietened() if _is_running() else _connection()


def _is_running() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextlib.contextmanager
def _quietened() -> Iterator[None]:
    """Keep the caller's own Ray Data from logging the values of our rows."""
    import ray.data  # noqa: F401  It sets the level as it is imported.

    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextlib.contextmanager
def _connection() -> Iterator[None]:
    is_private = not is_cluster()
    os.environ.update(_SETTINGS | (_PRIVATE if is_private else {}))
    on_terminate = signal.getsignal(signal.SIGTERM)
    gpus = hide_unusable_gpus() if is_private else 0
    with _muted():
        import ray

    with (
        _ray_folder() as folder,
        _reaped(folder) if is_private else contextlib.nullcontext(),
        # Ray prints notices, of an actor's restart for one, where `--json` must stand alone.
        contextlib.redirect_stdout(io.StringIO()),
    ):
        try:
            # Ray puts the current folder on its workers' import path, where a user's own module
            # could hide a library.
            with contextlib.chdir(folder), _muted():
                if is_private:
                    _start(str(folder / "ray"), gpus)
                else:
                    _join()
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
        if excess > 0 and not is_cluster():
            raise UsageError(
                f"The path of the temporary folder {folder.parent} is too long for Ray's sockets. "
                f"Set RAY_TMPDIR to one of at most {len(bytes(folder.parent)) - excess} characters."
            )
        yield folder


@contextlib.contextmanager
def _reaped(folder: Path) -> Iterator[None]:
    """See that the Ray in this folder ends, even if this process is killed within the block."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("reaper.py")), str(folder)]
    void = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=void, stderr=void, start_new_session=True
    ) as reaper:
        try:
            yield
        finally:
            reaper.kill()


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    """Discard all output. As it starts, Ray's native code prints that it was told to be quiet."""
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

    if private_ray.would_listen_beyond_loopback():
        raise RuntimeError("Ray was imported before Harken could keep it on loopback.")
    with private_ray.without_api_server():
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
