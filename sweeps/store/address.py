"""Where a results folder is, as a user names it: by a path, or by the URL of a folder in a bucket."""

import os
import re
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from sweeps.errors import InputError

URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+):/+(.*)", re.DOTALL)  # a `Path` leaves one of the two slashes


class Url(NamedTuple):
    scheme: str
    folder: str  # with the bucket's name first, and no slash at either end

    def __str__(self) -> str:
        return f"{self.scheme}://{'/' * (self.scheme == 'file')}{self.folder}"

    def __truediv__(self, name: str) -> "Url":
        return Url(self.scheme, f"{self.folder}/{name}")


Address = Path | Url


def address_of(given: str | PathLike[str] | Url) -> Address:
    if isinstance(given, Url):
        return given
    if not (url := URL.fullmatch(os.fspath(given))):
        path = Path(given).expanduser()
        return path.absolute() if URL.fullmatch(str(path)) else path  # such as ./name:/folder
    scheme, parts = url[1].lower(), [part for part in url[2].split("/") if part not in ("", ".")]
    if re.search(r":.*@|\?", url[2]):  # The URL is shown and stored, so this must not repeat it.
        raise InputError(
            f"a results folder's URL cannot hold a password or options: write {scheme}://BUCKET/PATH, and give the "
            "rest in the environment, such as AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL"
        )
    if not parts or ".." in parts:
        raise InputError(f"{url[0]} names no folder in a bucket: write {scheme}://BUCKET/PATH")
    return Url(scheme, "/".join(parts))
