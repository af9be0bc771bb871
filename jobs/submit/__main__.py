"""A submitted job, on the head. Until the request is accepted, it imports no dependency."""

import io
import os
import sys
from contextlib import redirect_stdout

from harken.jobs.submit.request import ACCEPTED, STDOUT, Request


def run(request: Request) -> None:
    """Check the request, run its command, and mark the lines of its summary in the log."""
    objections = request.objections()
    for path in request.paths:
        path.unmark()
    if objections:
        print(*(f"harken: {objection}" for objection in objections), sep="\n")
        raise SystemExit(2)
    if any(path.is_relative for path in request.paths):
        os.chdir(request.folder)
    print(ACCEPTED)
    from harken.jobs.cli import main

    sys.argv = ["harken", *request.arguments]
    summary = io.StringIO()
    try:
        with redirect_stdout(summary):
            main()
    finally:
        print(*(f"{STDOUT}{line}\n" for line in summary.getvalue().splitlines()), sep="", end="")


run(Request.taken())
