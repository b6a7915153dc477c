"""Which results folder a study gets."""

import json
import os
from contextlib import suppress
from os import PathLike
from pathlib import Path

from sweeps.errors import InputError
from sweeps.store.address import Address, Url, address_of
from sweeps.store.layout import MARKER
from sweeps.study.model import Study


def folder_for(name: str, file: Path | None, out: str | PathLike[str] | None) -> Address:
    """By default it is results/NAME or, while that is another study file's, NAME with the file's folders before it."""
    if out is not None:
        if not os.fspath(out).strip():  # as from a shell variable that is not set
            raise InputError('--out: is empty; name a folder, or write "." for the current one')
        return address if isinstance(address := address_of(out), Url) else lasting(address)
    folders = file.parent.parts[1:] if file else ()
    names = ("-".join([*folders[len(folders) - depth :], name]) for depth in range(len(folders) + 1))
    owners = {(folder := lasting(Path("results", each))): _owner(folder) for each in names}
    own = (folder for wanted in (file, None) for folder, owner in owners.items() if owner == wanted)
    return next(own, folder)


def lasting(path: Path) -> Path:
    """`ray job submit` works in a temporary copy of a folder. A path in it becomes the same one from home."""
    whole = path.resolve()
    copy = next((each for each in (whole, *whole.parents) if each.parent.name == "working_dir_files"), None)
    return Path.home() / whole.relative_to(copy) if copy else path


def way_to_study(folder: Address, study: Study | None) -> str | None:
    """The way is relative, so that a project can move."""
    if isinstance(folder, Url) or not (study and study.file) or study.is_bundled:
        return None
    return os.path.relpath(lasting(study.file), folder.resolve())


def _owner(folder: Path) -> Path | None:
    """Returns the study file that was last run into the folder, unless that has moved away since."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return Path(folder.resolve(), json.loads((folder / MARKER).read_bytes())["study"]).resolve(strict=True)
    return None
