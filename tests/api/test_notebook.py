import json

import pytest

from tests.helpers import ROOT


@pytest.mark.filterwarnings("ignore::harken.HarkenWarning")
def test_the_example_notebook_runs_and_is_saved_without_outputs(monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    cells = json.loads((ROOT / "examples/quickstart.ipynb").read_text())["cells"]
    names = {}
    for cell in cells:
        if cell["cell_type"] == "code":
            assert cell["outputs"] == []
            exec("".join(cell["source"]), names)
    assert names["ranked"]["label"].iloc[0] == "red"
    assert list(names["loaded"].predict("I cry and feel alone.")["label"]) == ["low"]
    assert sorted(names["exported"]["id"]) == sorted(names["posts"]["id"])
