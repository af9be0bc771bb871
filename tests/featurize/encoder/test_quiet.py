import logging.handlers
import os
import subprocess
import sys

import pytest
import torch
from transformers.utils import logging as settings

from harken.corpus.errors import UsageError
from harken.featurize.encoder.backbone import Backbone
from harken.featurize.encoder.hub import locate
from harken.featurize.encoder.pretrained import Embedder
from harken.models.networks.masked import MaskedModel
from tests import checkpoints


@pytest.fixture
def records(monkeypatch):
    """What transformers logs for a caller who has its bars and its reports on."""
    handler = logging.handlers.BufferingHandler(capacity=10_000)
    level = settings.get_verbosity()
    monkeypatch.setattr(settings, "_tqdm_active", True)
    settings.set_verbosity_info()
    settings.add_handler(handler)
    yield handler.buffer
    settings.get_logger().removeHandler(handler)
    settings.set_verbosity(level)


def test_loading_and_saving_print_nothing_and_leave_the_callers_settings(tmp_path, records, capfd):
    checkpoints.bert(tmp_path, labels=3)
    records.clear()
    capfd.readouterr()

    pretrained = locate(str(tmp_path))
    Backbone.load(pretrained).packed(torch.float16)
    MaskedModel(pretrained).save(tmp_path / "masked")
    assert not records
    assert capfd.readouterr() == ("", "")

    checkpoints.bert(tmp_path / "theirs")
    assert records
    assert "Writing model shards" in capfd.readouterr().err


def test_a_failed_load_leaves_the_callers_settings(tmp_path, records):
    with pytest.raises(UsageError, match="Cannot load"):
        Embedder(locate(str(tmp_path)))
    assert settings.get_verbosity() == logging.INFO
    assert settings.set_tqdm_hook(None) is None


def test_finding_a_hub_model_draws_no_bar():
    code = (
        "from harken.featurize.encoder.description import read_description\n"
        "read_description('default')[0].resolved()"
    )
    environment = {k: v for k, v in os.environ.items() if k != "HF_HUB_DISABLE_PROGRESS_BARS"}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert run.returncode == 0
    assert b"Fetching" not in run.stderr
