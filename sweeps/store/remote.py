"""The files of a folder in a bucket, or on any other of PyArrow's file systems."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from typing import IO, NamedTuple
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

from sweeps.errors import InputError
from sweeps.store.address import Url
from sweeps.store.lease import CLAIM

CHUNK_BYTES = 16 * 2**20
SILENCE_SECONDS = 10  # after which a request to S3 is given up


class StoreError(OSError):
    """A store does not answer, or refuses."""


class Version(NamedTuple):
    size: int
    written: int  # in whole seconds, which is all that some requests tell


def fixed_part(pattern: str) -> str:
    """Returns the folder in which a pattern's matches lie, or the name itself if it has no wildcard."""
    return re.sub(r"/?[^/]*[*\[].*", "", pattern)


class Remote:
    """A pattern is as for `fnmatch`. Its wildcards also match slashes, unless it names no folder."""

    def __init__(self, url: Url) -> None:
        self.url = url
        try:
            with self._asking():
                self._files, self._root = _connect(url)
        except (ValueError, ImportError, NotImplementedError) as error:
            raise InputError(f"{url} cannot be used as a results folder: {error}") from None

    def versions(self, pattern: str) -> dict[str, Version]:
        return {name: _version(info) for name, info in self._matching(pattern).items()}

    def download(self, name: str, file: IO[bytes]) -> None:
        with self._asking(), self._files.open_input_stream(self._path(name), compression=None) as stream:
            shutil.copyfileobj(stream, file, CHUNK_BYTES)

    def upload(self, name: str, file: IO[bytes]) -> Version:
        with self._asking():
            with self._create(name) as stream:
                shutil.copyfileobj(file, stream, CHUNK_BYTES)
            return _version(self._files.get_file_info(self._path(name)))

    def claims(self) -> dict[str, float]:
        return {name: info.mtime_ns / 1e9 for name, info in self._matching(f"{CLAIM}*").items()}

    def touch(self, name: str) -> None:
        with self._asking():
            self._create(name).close()

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._asking():
            self._files.delete_file(self._path(name))

    def _create(self, name: str) -> pa.NativeFile:
        with suppress(FileNotFoundError):  # only a store that has real folders misses one
            return self._files.open_output_stream(self._path(name), compression=None)
        self._files.create_dir(self._path(name).rpartition("/")[0])
        return self._files.open_output_stream(self._path(name), compression=None)

    def _matching(self, pattern: str) -> dict[str, fs.FileInfo]:
        path = self._path(fixed := fixed_part(pattern))
        with self._asking():
            asked = [path] if fixed == pattern else fs.FileSelector(path, allow_not_found=True, recursive=bool(fixed))
            found = {info.path.removeprefix(f"{self._root}/"): info for info in self._files.get_file_info(asked)}
        return {
            name: info
            for name, info in found.items()
            if info.is_file and fnmatchcase(name, pattern) and not {"", ".", ".."} & {*name.split("/")}
        }

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}".removesuffix("/")

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except OSError as error:
            raise StoreError(f"{self.url}: {error}") from None


def s3_server() -> str | None:
    """Returns the address of a server that stands in for AWS."""
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or None


def _connect(url: Url) -> tuple[fs.FileSystem, str]:
    if url.scheme != "s3":
        return fs.FileSystem.from_uri(quote(str(url), ":/@+"))  # type: ignore[no-any-return]
    # A client that is made from a URL waits for ever on a silent server, and spends three requests on a small file.
    return fs.S3FileSystem(
        endpoint_override=(server := s3_server()),
        region=None if server else fs.resolve_s3_region(url.folder.partition("/")[0]),
        connect_timeout=SILENCE_SECONDS,
        request_timeout=SILENCE_SECONDS,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=2),
        allow_delayed_open=True,
    ), url.folder


def _version(info: fs.FileInfo) -> Version:
    return Version(info.size, info.mtime_ns // 10**9)
