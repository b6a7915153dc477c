"""The format of a shard: a Parquet file with a row for each run, written once and never edited."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analysis.arrays import Ints
from analysis.design import STATUSES
from sweeps.errors import InputError
from sweeps.execution.batches import COUNTS, UNKNOWN, Outcomes

FORMAT = 1
FORMAT_KEY = b"rlsweep.format"
METRIC, CURVE = "metric.", "curve."
SCHEMA = pa.schema(
    [
        ("cell_id", pa.string()),
        ("seed", pa.int64()),
        ("status", pa.string()),
        *((name, pa.int64()) for name in COUNTS),
        ("seconds", pa.float64()),
        ("error", pa.string()),
    ]
)


class Damaged(Exception):
    pass


class Foreign(Exception):
    """A Parquet file that is not a shard."""


def check_format(found: Any, path: Path) -> None:
    if found > FORMAT:
        raise InputError(f"{path} is of format {found}, but this rlsweep reads up to format {FORMAT}; upgrade rlsweep")


def rows(ids: Sequence[str], settings: Sequence[str], choices: Ints, seeds: Ints, outcomes: Outcomes) -> pa.Table:
    """Run i belongs to the cell `ids[choices[i]]`."""
    errors = [outcomes.errors.get(run) for run in range(len(outcomes))] if outcomes.errors else None
    columns = {
        "cell_id": pa.array(ids, pa.string()).take(choices),
        "seed": seeds,
        "status": pa.array(STATUSES).take(outcomes.status),
        **{name: pa.array(each, mask=each == UNKNOWN) for name, each in zip(COUNTS, outcomes.counts.T, strict=True)},
        "seconds": outcomes.seconds,
        "error": pa.array(errors, pa.string()) if errors else pa.nulls(len(outcomes), pa.string()),
        "settings": pa.DictionaryArray.from_arrays(choices.astype(np.int32), pa.array(settings, pa.string())),
        **{METRIC + name: values for name, values in outcomes.metrics.items()},
    }
    if outcomes.bins is not None:
        offsets = np.append(0, np.cumsum(outcomes.bins)).astype(np.int32)
        columns |= {CURVE + name: pa.ListArray.from_arrays(offsets, each) for name, each in outcomes.curves.items()}
    return pa.table(columns)


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """Metrics and curves differ between agents, and a column that a table lacks is null there."""
    return pa.concat_tables([SCHEMA.empty_table(), *tables], promote_options="default")


def summary(table: pa.Table) -> pa.Table:
    return table.select(_summary_columns(table.column_names))


def _summary_columns(names: Sequence[str]) -> list[str]:
    return [*SCHEMA.names, *(name for name in names if name.startswith(METRIC))]


def encode(table: pa.Table) -> memoryview:
    stream = pa.BufferOutputStream()
    table = table.replace_schema_metadata({FORMAT_KEY: str(FORMAT)}).combine_chunks()
    pq.write_table(table, stream, compression="zstd", write_page_checksum=True, write_statistics=False)
    return memoryview(stream.getvalue())


def read(path: Path, wanted: str) -> pa.Table:
    """`wanted` is "summary", "curves" or "all"."""
    content = pa.py_buffer(path.read_bytes())  # so that an OSError below is the content's fault, not the disk's
    try:
        file = pq.ParquetFile(content, page_checksum_verification=True, pre_buffer=False)
        names, metadata = file.schema_arrow.names, file.schema_arrow.metadata or {}
        if FORMAT_KEY not in metadata:
            raise Foreign
        check_format(int(metadata[FORMAT_KEY]), path)
        curves = ["cell_id", "seed", "status", *(name for name in names if name.startswith(CURVE))]
        table = file.read({"summary": _summary_columns(names), "curves": curves}.get(wanted), use_threads=False)
        if wanted != "curves" and not table.select(SCHEMA.names).schema.equals(SCHEMA):
            raise Damaged("its columns are not those of a shard")
        return table
    except InputError:
        raise
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise Damaged(str(error)) from None
