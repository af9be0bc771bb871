"""What the head makes of a request. A folder is swapped for another where the head's differs."""

from dataclasses import replace

import pytest
import typer

from harken.jobs.cli import app
from harken.jobs.cli.submission import _paths
from harken.jobs.runtime.versions import installed
from harken.jobs.submit.paths import PathCheck
from harken.jobs.submit.request import Request
from tests.helpers import write


@pytest.mark.parametrize(
    ("given", "mine", "heads", "is_shared"),
    [
        ("{}/in.csv", {"in.csv": "a"}, {"in.csv": "a"}, True),
        ("{}/in.csv", {"in.csv": "a"}, {"in.csv": "older"}, False),
        ("{}/in.csv", {"in.csv": "a"}, {}, False),
        ("{}/new-store", {}, {}, False),
        ("{}/exports/*.csv", {"exports/1.csv": "a"}, {"exports/1.csv": "a"}, False),
        ("{}/mount/new-store", {}, {"mount/other": ""}, True),
        ("mount/new-store", {}, {"mount/other": ""}, False),
    ],
)
def test_a_path_on_another_disk(tmp_path, monkeypatch, given, mine, heads, is_shared):
    def fill(files):
        (tmp_path / "disk").mkdir()
        for name, content in files.items():
            write(tmp_path / "disk" / name, content)

    fill(mine)
    monkeypatch.chdir(tmp_path / "disk")
    seen = PathCheck.of(given.format(tmp_path / "disk"), "job")
    assert seen.is_shared()
    (tmp_path / "disk").rename(tmp_path / "mine")
    fill(heads)
    assert seen.is_shared() == is_shared
    assert ("cannot see" in str(Request("job", [], "", [seen], {}).objections())) != is_shared


def test_other_libraries_are_named():
    request = Request("job", [], "", [], {name: installed(name) for name in ("Python", "torch")})
    assert request.objections() == []
    [objection] = replace(request, versions={"torch": "1.0", "absent": "2"}).objections()
    assert "lacks torch 1.0, absent 2" in objection


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("score a s3://b/c --store d --model starter --model e --affect paper", "a d e"),
        ("train a --out b --labels c --recipe auto --backbone org/name --levels x,y", "a b c"),
        ("self-train a --out b --unlabeled c --teacher d --recipe /e.toml", "/e.toml a b c d"),
        ("train-affect a --out b --backbone /c", "/c a b"),
        ("report --store a --out b.html --community c", "a b.html"),
    ],
)
def test_the_paths_among_a_verbs_arguments(line, paths):
    verb, *arguments = line.split()
    command = typer.main.get_command(app).commands[verb]
    assert sorted(_paths(command, command.make_context(verb, arguments).params)) == paths.split()
