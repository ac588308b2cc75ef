"""The step for datatrove, and its example."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datatrove.data import Document
from shouting import Shouter

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.apps.datasets.datatrove_step import TranslateStep


def test_a_documents_text_and_metadata_are_translated():
    documents = [Document("a 1", "0", metadata={"tags": ["b"]}), Document("crash", "1")]
    step = TranslateStep(Shouter, ["text", "tags.*"], into="text")
    assert [(each.text, each.metadata) for each in step(documents)] == [
        ("A 1", {"tags": ["B"], "flags": "numbers", "risk": 0.75}),
        ("crash", {"flags": "failed", "risk": 1}),
    ]
    assert step.stats["failed"].total == 1


def test_a_wrong_column_is_refused_before_the_model_loads():
    with pytest.raises(PenaltyBeamError, match="text columns are: 'text'"):
        list(TranslateStep("./absent", "en")([Document("a", "0")]))


@pytest.mark.slow
def test_the_example_runs_on_two_workers(python, trained, translator, tmp_path):
    chats = [[[{"content": "cat."}], None], [[{"content": "red dog."}]]]
    (tmp_path / "in").mkdir()
    for number, messages in enumerate(chats):
        pq.write_table(pa.table({"messages": messages}), tmp_path / f"in/{number}.parquet")
    example = Path(__file__).parents[3] / "examples/datatrove_pipeline.py"
    options = ["--model", trained / "checkpoint-700", "--column", "messages.*.content"]
    python(example, tmp_path / "in", tmp_path / "out", *options)
    shards = sorted((tmp_path / "out").glob("*.parquet"))
    assert [pq.read_table(shard)["messages"].to_pylist() for shard in shards] == [
        [[{"content": translator("cat.")}], None],
        [[{"content": translator("red dog.")}]],
    ]
