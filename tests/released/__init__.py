"""What Harken 0.1.0 wrote, which every later Harken must open. README.md says how it was made."""

import json
import shutil
from pathlib import Path

FROZEN = Path(__file__).with_name("0.1.0")
FINGERPRINTS = json.loads((FROZEN / "expected/fingerprints.json").read_text())


def copy_released(folder):
    """Copy the frozen files to a new folder, and give each model its affect adapter back."""
    shutil.copytree(FROZEN, folder)
    [adapter] = (folder / "store/adapters").iterdir()
    for manifest in folder.rglob("model.json"):
        if "adapter.safetensors" in json.loads(manifest.read_text())["files"]:
            shutil.copy(adapter, manifest.with_name("adapter.safetensors"))
    return folder
