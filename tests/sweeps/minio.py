"""A real S3 server, for use only in a network namespace with loopback alone: S3's clients look for a cloud's hosts."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.sweeps.support import wait_until

PORT, KEY, SECRET, BUCKET = 9000, "made-up-key", "made-up/secret+42", "lab"
VARIABLES = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{PORT}",
}
# All that runs inside also ends with it.
NAMESPACES = "unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"


def is_available():
    programs = all(map(shutil.which, ("minio", "unshare", "ip")))
    return programs and subprocess.run([*NAMESPACES, "true"], capture_output=True).returncode == 0


def isolated(*arguments, **options):
    """Runs Python with these arguments in new namespaces, with the server's address and none of the user's keys."""
    kept = {k: v for k, v in os.environ.items() if not k.upper().startswith("AWS_") and "PROXY" not in k.upper()}
    command = [*NAMESPACES, "sh", "-c", 'ip link set lo up && "$@"', "sh", sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=kept | VARIABLES, cwd=Path(__file__).parents[2], **options)


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"] and VARIABLES.items() <= os.environ.items()


class Server:
    def __init__(self, folder):
        assert is_isolated()
        from pyarrow.fs import S3FileSystem

        self._folder = folder
        self.start()
        self.files = S3FileSystem(endpoint_override=f"127.0.0.1:{PORT}", scheme="http", allow_bucket_creation=True)
        wait_until(self.has_bucket)

    def start(self):
        settings = {
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        command = [shutil.which("minio"), "server", "--quiet", "--address", f"127.0.0.1:{PORT}", self._folder / "data"]
        self.process = subprocess.Popen(command, env=settings | {"HOME": self._folder}, stdout=subprocess.DEVNULL)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def read(self, folder):
        """Returns the content of every file under a folder of the bucket."""
        from pyarrow.fs import FileSelector

        found = self.files.get_file_info(FileSelector(root := f"{BUCKET}/{folder}", True, recursive=True))
        contents = {}
        for each in filter(lambda each: each.is_file, found):
            with suppress(FileNotFoundError), self.files.open_input_stream(each.path, compression=None) as stream:
                contents[each.path.removeprefix(f"{root}/")] = stream.read()
        return contents

    def write(self, name, content):
        with self.files.open_output_stream(f"{BUCKET}/{name}", compression=None) as stream:
            stream.write(content)

    def has_bucket(self):
        with suppress(OSError):
            self.files.create_dir(BUCKET)
            return True
        return False
