"""An S3 server on loopback: rclone, serving a folder in which each subfolder is a bucket."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

FOLDERS = os.pathsep.join([str(Path(__file__).parents[1] / ".venv/s3/bin"), os.environ["PATH"]])
KEY, SECRET = "tester", "not-a-secret"


@contextmanager
def s3_server(folder):
    """Gives the environment in which clients use it, and look for nothing anywhere else."""
    if (program := shutil.which("rclone", path=FOLDERS)) is None:
        pytest.skip("rclone is not installed: run make s3-server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    options = ["--addr", f"127.0.0.1:{address[1]}", "--auth-key", f"{KEY},{SECRET}"]
    options += ["--dir-cache-time", "0", "--config", os.devnull, "--cache-dir", f"{folder}-cache"]
    own = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    process = subprocess.Popen([program, "-q", "serve", "s3", folder, *options], env=own)
    try:
        while True:
            assert process.poll() is None, "The server did not start."
            with socket.socket() as client:
                if client.connect_ex(address) == 0:
                    break
            time.sleep(0.05)
        yield {
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{address[1]}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
    finally:
        process.kill()
        process.wait()
