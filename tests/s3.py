"""A real S3-compatible server on loopback, and an environment that names no other."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

KEY, SECRET = "dummy-key", "dummy-secret"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(port):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def serving(root):
    """Each folder in `root` is a bucket. Yields the environment that leads there."""
    command = ["rclone", "serve", "s3"]
    if (
        not shutil.which("rclone")
        or b"auth-key" not in subprocess.run([*command, "-h"], capture_output=True).stdout
    ):
        pytest.skip("rclone 1.65 or later is not installed")
    port = free_port()
    command += [root, f"--addr=127.0.0.1:{port}", f"--auth-key={KEY},{SECRET}", "--config=", "--etag-hash="]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while not _listens(port):
                assert server.poll() is None, "rclone has stopped"
                time.sleep(0.02)
            yield environment(port)
        finally:
            server.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
