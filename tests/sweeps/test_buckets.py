"""Runs the tests of in_a_bucket.py where nothing but their own S3 server can be reached."""

import subprocess

import pytest

from tests.sweeps import minio


def test_results_in_a_real_bucket(tmp_path):
    if not minio.is_available():
        pytest.skip("it needs minio, iproute2, and the right to make namespaces")
    arguments = "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}", "tests/sweeps/in_a_bucket.py"
    done = minio.isolated(*arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
