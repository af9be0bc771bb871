"""What a submitted job is told. It travels beside the code, since job listings show a command."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from harken.jobs.runtime.versions import installed
from harken.jobs.submit.paths import PathCheck

PACKAGE, _FILE = "harken_request", "request.json"
# A job's log has stdout and stderr as one. These start the lines that are not stderr.
ACCEPTED, STDOUT = "harken accepted the job", "harken summary: "


@dataclass(frozen=True)
class Request:
    job: str
    """Ray names a package by its content, and would not unpack the same one twice."""
    arguments: list[str]
    folder: str
    """From which relative paths start."""
    paths: list[PathCheck]
    versions: dict[str, str]

    def write(self, parent: Path) -> Path:
        (parent / PACKAGE).mkdir()
        (parent / PACKAGE / _FILE).write_text(json.dumps(asdict(self)))
        return parent / PACKAGE

    @classmethod
    def taken(cls) -> Self:
        """From the head's disk, where it would outlast the job. It may name an author."""
        [file, *_] = filter(Path.exists, (Path(each, PACKAGE, _FILE) for each in sys.path))
        fields = json.loads(file.read_text())
        file.unlink()
        return cls(**fields | {"paths": [PathCheck(**each) for each in fields["paths"]]})

    def objections(self) -> list[str]:
        """Asked on the head."""
        found = []
        if wrong := [f"{n} {v}" for n, v in self.versions.items() if installed(n) != v]:
            found.append(
                f"The cluster's {sys.executable} lacks {', '.join(wrong)}. Install Harken's "
                "dependencies on every node, and start Ray with that environment on the PATH."
            )
        if unseen := [each.path for each in self.paths if not each.is_shared()]:
            found.append(
                f"The cluster cannot see {', '.join(unseen)}. Use object storage, such as "
                "s3://BUCKET/NAME, or a disk that the head shares with this machine."
            )
        return found
