"""Writing a report's files. Each appears whole or not at all, so that two reports may be written at once."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from analysis.files import atomic_write
from analysis.report.tables import OPTIONAL, Tables

MANIFEST = ".written.json"


def write(folder: Path, tables: Tables, figures: bool = True) -> None:
    """Write the tables and, with `figures`, the page. What is left of an earlier report's page is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    frames = tables.frames()
    for name in set(OPTIONAL) - frames.keys():
        (folder / f"{name}.parquet").unlink(missing_ok=True)
    for name, frame in frames.items():
        stream = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pandas(frame, preserve_index=False, nthreads=1), stream)
        atomic_write(folder / f"{name}.parquet", stream.getvalue())
    files: dict[str, bytes] = {}
    if figures:
        from analysis.report.web import page

        files = page.files(tables)
    earlier = _written(folder)
    if files or earlier:
        atomic_write(folder / MANIFEST, json.dumps(sorted({*earlier, *files})).encode())
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            atomic_write(folder / name, content)
        for name in earlier - set(files):
            (folder / name).unlink(missing_ok=True)
        atomic_write(folder / MANIFEST, json.dumps(sorted(files)).encode())


def _written(folder: Path) -> set[str]:
    """The page and figures that an earlier report wrote. A folder may come from anywhere: other paths are ignored."""
    try:
        names = set(json.loads((folder / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return set()
    return names & {"index.html", *(f"figures/{path.name}" for path in folder.glob("figures/*"))}
