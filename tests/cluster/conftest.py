import tempfile

import pytest

from tests.cluster.s3 import S3, WEED


@pytest.fixture(scope="module")
def s3():
    """A real S3 server, with its credentials in the environment."""
    if not WEED:
        pytest.skip("It needs SeaweedFS: make s3")
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        S3(folder) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in server.env.items():
            patch.setenv(name, value)
        yield server
