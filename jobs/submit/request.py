"""What a submitted job is told. It travels beside the code, since job listings show a command."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from harken.jobs.runtime.versions import installed
from harken.jobs.submit.paths import PathCheck

PACKAGE = "harken_request"
_FILE = "request.json"
# A job's log has stdout and stderr as one. These start the lines that are not stderr.
ACCEPTED = "harken accepted the job"
STDOUT = "harken summary: "


@dataclass(frozen=True)
class Request:
    """A command, with what the head must check before it runs it."""

    job: str
    """Ray names a package by its content, and would not unpack the same one twice."""
    arguments: list[str]
    folder: str
    """The folder from which relative paths start."""
    paths: list[PathCheck]
    versions: dict[str, str]

    def write(self, parent: Path) -> Path:
        """Write the request as a package that Ray can ship."""
        (parent / PACKAGE).mkdir()
        (parent / PACKAGE / _FILE).write_text(json.dumps(asdict(self)))
        return parent / PACKAGE

    @classmethod
    def taken(cls) -> Self:
        """Read the request and delete it from the head's disk, since it may name an author."""
        [file, *_] = filter(Path.exists, (Path(each, PACKAGE, _FILE) for each in sys.path))
        fields = json.loads(file.read_text())
        file.unlink()
        return cls(**fields | {"paths": [PathCheck(**each) for each in fields["paths"]]})

    def objections(self) -> list[str]:
        """List, on the head, the reasons why the job cannot run there."""
        found = []
        wrong = [
            f"{name} {ours}" for name, ours in self.versions.items() if installed(name) != ours
        ]
        if wrong:
            found.append(
                f"The cluster's {sys.executable} lacks {', '.join(wrong)}. Install Harken's "
                "dependencies on every node, and start Ray with that environment on the PATH."
            )
        unseen = [check.path for check in self.paths if not check.is_shared()]
        if unseen:
            found.append(
                f"The cluster cannot see {', '.join(unseen)}. Use object storage, such as "
                "s3://BUCKET/NAME, or a disk that the head shares with this machine."
            )
        return found
