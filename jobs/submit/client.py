"""Send a verb through the Jobs API, with this installation's code, and follow its log."""

import logging
import os
import re
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import cast

import ray
from packaging.requirements import Requirement
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient

import harken
from harken.corpus.errors import JobError, UsageError
from harken.corpus.io.scratch import scratch
from harken.jobs.output.terminal import LOG_SECONDS, printable
from harken.jobs.runtime.private_ray import jobs_client
from harken.jobs.runtime.versions import installed
from harken.jobs.submit.paths import PathCheck
from harken.jobs.submit.request import ACCEPTED, STDOUT, Request

# In an abfs:// URL, what stands before the @ is a container.
_SECRET_IN_URL = re.compile(
    r"://[^/]*:.*@|(?<!abfs)(?<!abfss)://[^/]*@|://.*[?&][\w-]*(sig\w*|token|key|secret)=", re.I
)
# -P keeps the head's current folder, with any `harken/` of its own, off the import path.
_ENTRYPOINT = "exec python -P -m harken.jobs.submit"
_RAYS_OWN = re.compile(r"^Running entrypoint for job|\tINFO job_manager")
_POLL_SECONDS = 1
_REQUEST_SECONDS = 60
_SILENCE_SECONDS = 300
_SETTINGS = {
    # By default a stopped job has three seconds, too few to commit what it has scored.
    "RAY_JOB_STOP_WAIT_TIME_S": "60",
    LOG_SECONDS: "10",
}


@dataclass(frozen=True)
class Submission:
    """A job that was submitted, and how it ended."""

    job: str
    status: int | None
    """None while it runs."""
    stdout: str


def submit(address: str, arguments: list[str], paths: Sequence[str], detach: bool) -> Submission:
    """Run a command on the cluster. `paths` are its arguments that name local files or folders."""
    if any(map(_SECRET_IN_URL.search, [address, *arguments])):
        raise UsageError(
            "A URL holds a credential, which the job's log could show. Give the cluster's nodes "
            "their own, through a role or the environment in which Ray starts."
        )
    client = _reach(address)
    job = f"harken-{arguments[0]}-{uuid.uuid4().hex[:12]}"
    with scratch() as folder, ExitStack() as markers:
        checks = [PathCheck.of(path, job) for path in paths]
        for check in checks:
            markers.callback(check.unmark)
        request = Request(job, arguments, str(Path.cwd()), checks, _versions())
        modules = [str(Path(harken.__file__).parent), str(request.write(folder))]
        with _stopping(client, job):
            try:
                client.submit_job(
                    entrypoint=_ENTRYPOINT,
                    submission_id=job,
                    runtime_env={"py_modules": modules, "env_vars": _SETTINGS},
                )
            except RuntimeError as error:
                raise JobError(f"The cluster did not take the job: {error}") from None
            print(f"Submitted {job}.", file=sys.stderr)
            return _follow(client, job, detach)


def _reach(address: str) -> JobSubmissionClient:
    if not re.match("https?://", address):
        raise UsageError("--address takes the Jobs API's URL, as in http://127.0.0.1:8265.")
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # Ray would prefer them to the address.
        os.environ.pop(name, None)
    os.environ["RAY_RUNTIME_ENV_IGNORE_GITIGNORE"] = "1"
    logging.disable(logging.WARNING)
    try:
        client, their_version = jobs_client(address, _REQUEST_SECONDS)
    except AuthenticationError:
        raise UsageError(
            f"{address} does not accept this machine's token. Set RAY_AUTH_TOKEN to the "
            "cluster's or, if it has none, RAY_AUTH_MODE to disabled."
        ) from None
    except (OSError, RuntimeError, KeyError):
        raise UsageError(f"No Ray Jobs API answers at {address}.") from None
    if their_version != ray.__version__:
        raise UsageError(
            f"The cluster runs Ray {their_version}, and Harken needs {ray.__version__}."
        )
    return cast(JobSubmissionClient, client)


def _versions() -> dict[str, str]:
    """Find this machine's version of Python, and of each dependency that is in no extra."""
    names = ["Python"]
    for requirement in map(Requirement, metadata.requires("harken") or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            names.append(requirement.name)
    versions = {name: installed(name) for name in names}
    return {name: version for name, version in versions.items() if version}


@contextmanager
def _stopping(client: JobSubmissionClient, job: str) -> Iterator[None]:
    """Stop the job on Ctrl-C or SIGTERM, as they would stop a run on this machine."""
    try:
        yield
    except KeyboardInterrupt:
        with suppress(RuntimeError):  # It was not submitted yet.
            client.stop_job(job)
            print(f"Stopping {job}.", file=sys.stderr)
        raise


def _follow(client: JobSubmissionClient, job: str, detach: bool) -> Submission:
    seen = 0
    accepted = False
    stdout: list[str] = []
    while True:
        details, log = _state(client, job)
        lines = log.split("\n")[:-1]  # The last is not whole yet.
        for line in lines[seen:]:
            if line == ACCEPTED:
                accepted = True
            elif line.startswith(STDOUT):
                stdout.append(f"{line.removeprefix(STDOUT)}\n")
            elif not _RAYS_OWN.search(line):
                print(printable(line), file=sys.stderr)
        seen = max(seen, len(lines))
        if accepted and detach:
            return Submission(job, None, "")
        if details.status.is_terminal():
            return Submission(job, _status(details, accepted), "".join(stdout))
        time.sleep(_POLL_SECONDS)


def _state(client: JobSubmissionClient, job: str) -> tuple[JobDetails, str]:
    """Fetch the job's status and then its log, so that the log of a job that has ended is whole."""
    deadline = time.monotonic() + _SILENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError, RuntimeError):
            details = client.get_job_info(job)
            with suppress(RuntimeError):  # The head may be gone, and the log with it.
                return details, client.get_job_logs(job)
            if details.status == "FAILED" and details.driver_exit_code is None:
                return details, ""
        time.sleep(_POLL_SECONDS)
    raise JobError(f"The cluster no longer answers. {job} may still run: see `ray job status`.")


def _status(details: JobDetails, accepted: bool) -> int:
    code = details.driver_exit_code
    if details.status == "STOPPED":
        return 130
    if code == 127 and not accepted:
        raise UsageError("The head has no `python` on the PATH with which Ray was started.")
    if code is None:
        raise JobError(f"The cluster could not run the job: {details.message}")
    if code not in (0, 1, 2, 3, 130):
        raise JobError(f"The job was killed, with status {code}. What it had committed stays.")
    return code
