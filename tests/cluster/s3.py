"""A real S3 server on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from pyarrow import fs

WEED = shutil.which("weed", path=f"{Path(sys.prefix, 'seaweedfs/bin')}:{os.environ['PATH']}")
BUCKET = "posts"


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class S3:
    url = f"s3://{BUCKET}"

    def __init__(self, folder):
        parts = ("master", "volume", "filer", "s3")
        names = [f"-{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.command = [WEED, f"-logdir={folder}", "server", f"-dir={folder}", "-s3"]
        self.command += ["-ip=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false"]
        self.command += ["-master.volumeSizeLimitMB=512", "-volume.max=50"]
        self.command += [f"-{part}.localSocket={folder}/{part}" for part in ("filer", "s3")]
        self.command += [f"{name}={port}" for name, port in ports.items()]
        self.env = {
            "AWS_ACCESS_KEY_ID": "harken",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        void = subprocess.DEVNULL
        self.server = subprocess.Popen(
            self.command, env=os.environ | self.env, stdout=void, stderr=void
        )
        self.files = fs.S3FileSystem(
            access_key=self.env["AWS_ACCESS_KEY_ID"],
            secret_key=self.env["AWS_SECRET_ACCESS_KEY"],
            region=self.env["AWS_REGION"],
            endpoint_override=self.env["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
        )
        for _ in range(120):
            with suppress(OSError):
                self.files.create_dir(BUCKET)
                self.put(".ready", "yes")
                return self
            time.sleep(0.5)
        self.__exit__()
        raise TimeoutError("SeaweedFS did not start.")

    def __exit__(self, *_):
        self.server.kill()
        self.server.wait()

    def restart(self):
        self.__exit__()
        self.__enter__()

    def put(self, name, content):
        with self.files.open_output_stream(f"{BUCKET}/{name}") as file:
            file.write(content.encode())
        return f"{self.url}/{name}"

    def listing(self, prefix):
        found = self.files.get_file_info(fs.FileSelector(f"{BUCKET}/{prefix}", recursive=True))
        return [each.path for each in found]
