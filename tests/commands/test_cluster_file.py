import yaml

from tests.helpers import ROOT


def test_the_cluster_file_fits_rays_schema(ray):
    from ray.autoscaler._private.util import validate_config

    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    validate_config(config)
    assert config["auth_mode"] == "token"
