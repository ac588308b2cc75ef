"""Translate a folder of Parquet shards with datatrove, on two workers.

    python examples/datatrove_pipeline.py shards translated --column 'messages.*.content'

Run it again after an interruption, and it skips the finished shards. For a cluster, put
`SlurmPipelineExecutor` or `RayPipelineExecutor` in the place of `LocalPipelineExecutor`.
"""

import argparse
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import ParquetReader
from datatrove.pipeline.writers import ParquetWriter

from hf_penalty_beam.apps.datasets.datatrove_step import TranslateStep


def row_to_document(reader, row, path, number):
    """The whole row is metadata. A reader drops a document with no text, so it gets a stand-in."""
    return {"text": "-", "id": f"{path}/{number}", "metadata": row}


def document_to_row(writer, document):
    return document.metadata


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--column", action="append", required=True, help="replaced where it stands")
    parser.add_argument("--model", default="Helsinki-NLP/opus-mt-en-zh")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    # The workers share the cores.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, os.cpu_count() // options.workers)))

    shards = sorted(options.source.rglob("*.parquet"))
    # Without a schema, the writer would guess the types from a shard's first row.
    schema = pq.read_schema(shards[0])
    schema = schema.append(pa.field("flags", pa.string())).append(pa.field("risk", pa.float64()))
    pipeline = [
        ParquetReader(str(options.source), glob_pattern="**/*.parquet", adapter=row_to_document),
        TranslateStep(options.model, options.column, into=options.column),
        ParquetWriter(str(options.output), adapter=document_to_row, schema=schema),
    ]
    LocalPipelineExecutor(
        pipeline, tasks=len(shards), workers=options.workers, logging_dir=f"{options.output}.logs"
    ).run()


if __name__ == "__main__":
    main()
