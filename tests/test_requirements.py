"""What pyproject.toml installs on each platform, and what `submit` makes of it."""

import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from harken.jobs.runtime.versions import installed
from tests.helpers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def needed_on(platform):
    return {
        each.name
        for each in map(Requirement, PROJECT["dependencies"])
        if each.marker is None or each.marker.evaluate({"sys_platform": platform})
    }


@pytest.mark.parametrize(("platform", "name"), [("linux", "xgboost-cpu"), ("darwin", "xgboost")])
def test_each_platform_gets_one_xgboost_and_a_head_accepts_either(platform, name):
    assert needed_on(platform) & {"xgboost", "xgboost-cpu"} == {name}
    assert installed(name) == installed("xgboost") is not None


def test_every_python_that_is_admitted_suits_every_dependency():
    pythons = [f"3.{minor}.9" for minor in range(8, 30)]
    admitted = list(SpecifierSet(PROJECT["requires-python"]).filter(pythons))
    for name in needed_on(sys.platform):
        suited = SpecifierSet(metadata.metadata(name).get("Requires-Python", ""))
        assert list(suited.filter(admitted)) == admitted, name


def test_submit_checks_every_dependency_and_no_extra(ray, monkeypatch):
    from harken.jobs.submit.client import _versions

    listed = [*PROJECT["dependencies"], 'pytest==9.2.0; extra == "dev"']
    monkeypatch.setattr(metadata, "requires", lambda _: listed)
    assert set(_versions()) == {"Python", *needed_on(sys.platform)}
