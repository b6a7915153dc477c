"""The format of a shard: a Parquet file with a row for each run, written once and never edited."""

from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analysis.arrays import Ints
from sweeps.errors import InputError
from sweeps.identity.spec import Config
from sweeps.store import format_1
from sweeps.store.columns import AT_EPISODE, AT_STEP, CHECKPOINT, CURVE, METRIC, SCHEMA, TEXT, is_curve
from sweeps.store.inputs import INPUTS, OUTPUTS
from sweeps.store.record import COUNTS, UNKNOWN, Records, Status, Usage, Verdict

FORMAT = 2
PIECE_ROWS = 8192
FORMAT_KEY = b"rlsweep.format"


class Damaged(Exception):
    pass


class Foreign(Exception):
    """A Parquet file is not a shard."""


def check_format(found: int, path: object) -> None:
    if found > FORMAT:
        raise InputError(f"{path} is of format {found}, but this rlsweep reads up to format {FORMAT}; upgrade rlsweep")


def rows(configs: Sequence[Config], choices: Ints, seeds: Ints, records: Records) -> pa.Table:
    """Run i has `configs[choices[i]]` and `seeds[i]`."""
    columns = {
        "cell_id": pa.array([config.id for config in configs], pa.string()).take(choices),
        "seed": seeds,
        "status": _names(Status).take(records.status),
        "verdict": _names(Verdict).take(records.verdict),
        **{name: pa.array(each, mask=each == UNKNOWN) for name, each in zip(COUNTS, records.counts.T, strict=True)},
        "seconds": records.seconds,
        **_failures(records),
        "config": pa.DictionaryArray.from_arrays(choices.astype(np.int32), [config.text for config in configs]),
        **{METRIC + name: values for name, values in records.metrics.items()},
        **{TEXT + name: pa.array(values, pa.string()) for name, values in records.texts.items()},
    }
    if records.checkpoints:
        columns[CHECKPOINT] = pa.array(records.checkpoints, pa.large_binary())
    if records.usage:
        same = np.zeros(len(records), np.int32)
        columns[INPUTS] = pa.DictionaryArray.from_arrays(same, [records.usage.inputs])
        columns[OUTPUTS] = pa.repeat(pa.scalar(records.usage.outputs, pa.string()), len(records))
    if curves := records.curves:
        offsets = pa.array(np.append(0, np.cumsum(curves.counts)).astype(np.int32))
        lists = {AT_EPISODE: curves.episode, AT_STEP: curves.step} | {CURVE + k: v for k, v in curves.values.items()}
        columns |= {name: pa.ListArray.from_arrays(offsets, pa.array(each)) for name, each in lists.items()}
    return pa.table(columns)


def _names(members: type[IntEnum]) -> pa.Array:
    return pa.array([None if each.name == "NONE" else each.name.lower().replace("_", " ") for each in members])


def _failures(records: Records) -> dict[str, pa.Array]:
    failures = [records.failures.get(run) for run in range(len(records))] if records.failures else None
    return {
        name: pa.array([each and each[place] for each in failures], SCHEMA.field(name).type)
        if failures
        else pa.nulls(len(records), SCHEMA.field(name).type)
        for place, name in enumerate(("failure", "error", "signal"))
    }


def joined(tables: Sequence[pa.Table], schema: pa.Schema = SCHEMA) -> pa.Table:
    """Metrics and curves differ between trainers, and a column that a table lacks is null there."""
    return pa.concat_tables([schema.empty_table(), *tables], promote_options="permissive")


def usages(table: pa.Table) -> list[Usage | None]:
    """Returns one for each row. Equal ones are one object, so that many rows take little memory."""
    if INPUTS not in table.column_names:
        return [None] * len(table)
    (inputs, input_places), (outputs, output_places) = (distinct(table[name]) for name in (INPUTS, OUTPUTS))
    pairs, places = np.unique(np.stack([input_places, output_places]), axis=1, return_inverse=True)
    found = [Usage(text, outputs[second]) if (text := inputs[first]) else None for first, second in pairs.T]
    return [found[place] for place in places.ravel().tolist()]


def distinct(column: pa.ChunkedArray) -> tuple[list[str | None], Ints]:
    """Returns the texts of a column, with None last, and the place of each row's among them."""
    encoded = column.dictionary_encode().unify_dictionaries().combine_chunks()
    texts = [*encoded.dictionary.to_pylist(), None]
    return texts, encoded.indices.fill_null(len(texts) - 1).to_numpy()


def encode(table: pa.Table) -> memoryview:
    stream = pa.BufferOutputStream()
    clocks = [f"{name}.list.element" for name in (AT_EPISODE, AT_STEP) if name in table.column_names]
    pq.write_table(
        table.replace_schema_metadata({FORMAT_KEY: str(FORMAT)}).combine_chunks(),
        stream,
        compression="zstd",
        use_dictionary=["cell_id", "config", "status", "verdict", "failure", "error", INPUTS, OUTPUTS],
        column_encoding=dict.fromkeys(clocks, "DELTA_BINARY_PACKED"),
        write_page_checksum=True,
        write_statistics=False,
    )
    return memoryview(stream.getvalue())


def format_of(path: Path) -> int | None:
    with suppress(pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        return int(pq.read_schema(path).metadata[FORMAT_KEY])
    return None


def _take(file: pq.ParquetFile, rows: Ints) -> pa.Table:
    """Reads a piece at a time, since a whole shard with its curves would be the peak of a large sweep's memory."""
    start, taken = 0, []
    for piece in file.iter_batches(PIECE_ROWS, use_threads=False):
        taken.append(piece.take(rows[(start <= rows) & (rows < start + len(piece))] - start))
        if (start := start + len(piece)) > rows.max():
            break
    return pa.Table.from_batches(taken, file.schema_arrow)


def read(path: Path, curves: bool, rows: Ints | None = None) -> pa.Table:
    """Returns a shard of any format in today's, with or without its curves and checkpoints, or only these `rows`."""
    content = pa.py_buffer(path.read_bytes())  # so that an OSError below is the content's fault, not the disk's
    try:
        file = pq.ParquetFile(content, page_checksum_verification=True, pre_buffer=False)
        names, metadata = file.schema_arrow.names, file.schema_arrow.metadata or {}
        if FORMAT_KEY not in metadata:
            raise Foreign
        check_format(version := int(metadata[FORMAT_KEY]), path)
        light = [name for name in names if not is_curve(name) and name != CHECKPOINT]
        table = file.read(None if curves else light, use_threads=False) if rows is None else _take(file, rows)
        table = format_1.upgrade_shard(table) if version == 1 else table
        if not table.select(SCHEMA.names).schema.equals(SCHEMA):
            raise Damaged("its columns are not those of a shard")
        return table
    except InputError:
        raise
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise Damaged(str(error)) from None
