import yaml

from tests.helpers import ROOT


def test_the_cluster_file_fits_rays_schema_and_is_closed(ray):
    from ray.autoscaler._private.util import prepare_config, validate_config

    from harken.jobs.runtime.resources import MAX_GPUS

    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    validate_config(config)
    head, gpu = (config["available_node_types"][name] for name in ("head", "gpu"))
    assert (config["auth_mode"], gpu["min_workers"]) == ("token", 0)
    assert head["resources"][MAX_GPUS] == gpu["max_workers"] * gpu["resources"]["GPU"]
    assert all({"SecurityGroupIds", "ImageId"} <= set(each["node_config"]) for each in (head, gpu))
    conda = [command for command in config["setup_commands"] if "conda " in command]
    assert conda and all("--override-channels" in command for command in conda)
    # With Ray's defaults filled in, which would install a nightly Ray and open the dashboard.
    assert "0.0.0.0" not in str(config) and "ray-wheels" not in str(config)
