"""`translate` on datasets: Parquet, JSON Lines, shards and names."""

import csv
import datetime
import decimal
import json
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shouting import Shouter

from hf_penalty_beam import PenaltyBeamError, translate_file
from hf_penalty_beam.utils.errors import EndpointError
from hf_penalty_beam.utils.limits import MAX_LINE_CHARACTERS

CONTENT = "messages.*.content"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def chat(*texts):
    return [{"role": "user", "content": text} for text in texts]


def write(name, rows):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(rows), name)
    else:
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def read(name):
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pylist()
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


def translated(rows, suffix=".jsonl", **options):
    translate_file(Shouter(), write(f"in{suffix}", rows), f"out{suffix}", **options)
    return read(f"out{suffix}")


@pytest.mark.parametrize("output", ["out.parquet", "out.jsonl"])
@pytest.mark.parametrize("source", ["in.parquet", "in.jsonl"])
def test_a_chat_keeps_its_shape_in_the_format_that_the_name_says(source, output):
    chats = [chat("a", None, " ", "b 2"), [], None, [None, *chat("c")]]
    write(source, [{"id": n, "messages": messages} for n, messages in enumerate(chats)])
    translate_file(Shouter(), source, output, column=CONTENT)
    assert read(output) == [
        {"id": 0, "messages": chat("A", None, " ", "B 2"), "flags": "numbers", "risk": 0.75},
        {"id": 1, "messages": [], "flags": "", "risk": 0},
        {"id": 2, "messages": None, "flags": "", "risk": 0},
        {"id": 3, "messages": [None, *chat("C")], "flags": "", "risk": 0.25},
    ]


def test_the_command_writes_what_datasets_opens(cli, trained, translator):
    texts = ["cat sees dog.", "red dog."]
    write("in.parquet", [{"messages": chat(*texts)}])
    assert (
        cli("translate", "in.parquet", "--column", CONTENT, "-o", "out.parquet", "-m", trained)[0]
        == 0
    )
    (row,) = datasets.load_dataset("parquet", data_files="out.parquet", split="train")
    assert row["messages"] == chat(*translator(texts))


def test_every_other_value_and_type_stays():
    turn = pa.struct({"at": pa.timestamp("ns", "UTC"), "text": pa.large_string(), "n": pa.int8()})

    def table(text):
        columns = {
            "turns": pa.array(
                [[{"at": 1_000_000_001, "text": text, "n": 3}], None], pa.large_list(turn)
            ),
            "pair": pa.array([[text, None], [None, text]], pa.list_(pa.string(), 2)),
            "by.name": pa.array([[("k", text)], []], pa.map_(pa.string(), pa.string())),
            "kind": pa.array([text, None]).dictionary_encode(),
            "price": [decimal.Decimal("1.10"), None],
            "image": [b"\0\xff", None],
            "time": pa.array([1, 2], pa.time64("ns")),
        }
        return pa.table(columns, metadata={"licence": "CC0"})

    pq.write_table(table("a"), "in.parquet")
    pq.write_table(table("A"), "expected.parquet")
    columns = ["turns.*.text", "pair.*", "by.name.*", "kind"]
    translate_file(Shouter(), "in.parquet", "out.parquet", column=columns, into="kind", flags=False)
    assert pq.read_table("out.parquet").equals(pq.read_table("expected.parquet"))
    assert pq.read_schema("out.parquet").metadata[b"licence"] == b"CC0"


def test_ragged_messages_that_datasets_stored_as_json():
    def rows(text):
        return {"messages": [[*chat(text), {"role": "tool", "calls": [{"n": 1}]}]], "n": [1]}

    features = datasets.Features(messages=datasets.List(datasets.Json()), n=datasets.ClassLabel(2))
    datasets.Dataset.from_dict(rows("a"), features).to_parquet("in.parquet")
    translate_file(Shouter(), "in.parquet", "out.parquet", column=CONTENT, flags=False)
    result = datasets.Dataset.from_parquet("out.parquet")
    assert (result[:], result.features) == (rows("A"), features)


def test_json_lines_stay_as_written_around_a_nested_text():
    line = (
        '{"m":[ {"n":1.10,"e":[],"c":"x","c" : "%s"},{}, {"c":[{"t":"%s"}]} ], "é":"\\u00e9"%s}\r\n'
    )
    Path("in.jsonl").write_bytes((line % ("a", "b", "")).encode())
    translate_file(Shouter(), "in.jsonl", "out.jsonl", column=["m.*.c", "m.*.c.*.t"])
    assert Path("out.jsonl").read_bytes().decode() == line % (
        "A",
        "B",
        ', "flags": "", "risk": 0.25',
    )


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({"column": "q"}, {"translation": "A"}),
        ({"column": "q", "into": "q"}, {"q": "A"}),
        ({"column": ["q", "a.b"]}, {"q_translation": "A", "a.b_translation": "B"}),
        (
            {"column": ["q", "l.*", "a.b"], "into": ["zh", "a.b"]},
            {"zh": "A", "l": ["C", "D"], "a.b": "B"},
        ),
        ({"column": ["l.1", "s.t"]}, {"l": ["c", "D"], "s": {"t": "E"}}),
        ({"column": ["l.*", "l.0"]}, {"l": ["C", "D"]}),
    ],
)
def test_where_translations_go(suffix, options, changes):
    row = {"q": "a", "a.b": "b", "l": ["c", "d"], "s": {"t": "e"}}
    assert translated([row], suffix, flags=False, **options) == [row | changes]


def test_a_text_table_gets_flags_only_if_asked_and_never_over_its_own():
    Path("in.csv").write_text("en;risk\na 1;high\n\n;low\n")
    translate_file(Shouter(), "in.csv", "out.csv", column="en")
    assert Path("out.csv").read_text() == "en;risk;translation\na 1;high;A 1\n\n;low;\n"
    translate_file(Shouter(), "in.csv", "out.csv", column="en", into="en", flags=True)
    assert Path("out.csv").read_text() == (
        "en;risk;translation_flags;translation_risk\nA 1;high;numbers;0.75\n\n;low;;0.0\n"
    )


def test_an_empty_column_of_any_type_is_filled():
    pq.write_table(pa.table({"en": ["a", None], "zh": pa.nulls(2, pa.float64())}), "in.parquet")
    translate_file(Shouter(), "in.parquet", "out.parquet", column="en", into="zh")
    assert [row["zh"] for row in read("out.parquet")] == ["A", None]


def test_tables_change_their_format():
    row = {"en": "=a", "id": "007", "day": datetime.date(2020, 1, 2), "tags": ["x"], "raw": b"a"}
    translate_file(Shouter(), write("in.parquet", [row]), "out.csv", column="en", flags=False)
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1] == ["'=a", "007", "2020-01-02", '["x"]', "YQ==", "'=A"]
    Path("in.csv").write_text("id,en\n007,a\n")
    translate_file(Shouter(), "in.csv", "out.parquet", column="EN", flags=False)
    assert read("out.parquet") == [{"id": "007", "en": "a", "translation": "A"}]


def test_types_come_from_all_the_rows():
    rows = [{"en": "a", "n": 1, "tags": []}] * 1001 + [
        {"en": "b", "n": 0.5, "tags": ["x"], "new": 1}
    ]
    translate_file(Shouter(), write("in.jsonl", rows), "out.parquet", column="en", flags=False)
    assert read("out.parquet")[-1] == rows[-1] | {"translation": "B"}


@pytest.mark.parametrize(
    "bad", ["crash", "a" * (MAX_LINE_CHARACTERS + 1), "\ud83d", 5, ["a"]], ids=range(5)
)
def test_a_row_that_fails_says_so(bad):
    rows = [{"en": text, "messages": chat("b", text)} for text in ("a", bad, "c")]
    first, failed, last = translated(rows, column=["en", CONTENT])
    assert failed == {
        "en": bad, "messages": chat("B", bad), "translation": None, "flags": "failed", "risk": 1,
    }  # fmt: skip
    assert [(row["translation"], row["flags"]) for row in (first, last)] == [("A", ""), ("C", "")]
    with pytest.raises((PenaltyBeamError, RuntimeError)):
        translated(rows, column="en")


def test_a_row_of_another_shape_fails():
    source = write("in.jsonl", [{"messages": chat("a")}, {"messages": "b"}, {}])
    summary = translate_file(Shouter(), source, "out.jsonl", column=CONTENT)
    assert [row["flags"] for row in read("out.jsonl")] == ["", "failed", ""]
    assert "line 2: The first of 1 row(s) flagged `failed`" in str(summary)


@pytest.mark.parametrize("broken", [Shouter(crash_on=""), Shouter("a", EndpointError)])
def test_a_broken_translator_stops_the_run(broken):
    with pytest.raises(broken.error):
        translate_file(broken, write("in.parquet", [{"en": "a"}]), "out.parquet", column="en")
    assert not Path("out.parquet").exists()


def test_what_a_server_had_answered_is_kept():
    class Dying(Shouter):
        def stream(self, messages, progress=None, **options):
            yield from super().stream(messages[:1])
            raise EndpointError("Gone.")

    arguments = write("in.parquet", [{"en": "a"}, {"en": "b"}]), "out.parquet"
    with pytest.raises(EndpointError):
        translate_file(Dying(), *arguments, column="en")
    translate_file(shouter := Shouter(), *arguments, column="en", resume=True)
    assert shouter.seen == ["b"]


def test_a_repeated_text_is_translated_once_across_chunks_and_shards():
    for shard in "ab":
        write(f"in/{shard}.parquet", [{"messages": chat("system", f"{n}")} for n in range(700)])
    translate_file(shouter := Shouter(), "in", "out", column=CONTENT)
    assert len(shouter.seen) == 701
    assert read("out/b.parquet")[-1]["messages"] == chat("SYSTEM", "699")


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_a_run_resumes_by_shard(suffix):
    def resumed(**options):
        translate_file(shouter := Shouter(**options), "in", "out", column="en", resume=True)
        return shouter.seen

    for shard in "ab":
        write(f"in/{shard}{suffix}", [{"en": f"{shard} {n}"} for n in range(2100)])
    with pytest.raises(KeyboardInterrupt):
        resumed(crash_on="b 2099", error=KeyboardInterrupt)
    written = Path(f"out/a{suffix}").stat().st_mtime_ns
    assert resumed() == [f"b {n}" for n in range(2048, 2100)]
    assert Path(f"out/a{suffix}").stat().st_mtime_ns == written
    assert [row["translation"] for row in read(f"out/b{suffix}")] == [f"B {n}" for n in range(2100)]
    assert resumed() == []
    write(f"in/b{suffix}", [{"en": "new"}])
    assert resumed() == ["new"]
    assert len(resumed(setting=1)) == 2101


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("in", ["data/test.parquet", "data/train.parquet"]),
        ("in/*/t*.parquet", ["data/test.parquet", "data/train.parquet"]),
        (["in/data/test.parquet", "in/data/train.parquet"], ["test.parquet", "train.parquet"]),
        ("in:", ["data/test-00000-of-00001.parquet", "data/train-00000-of-00001.parquet"]),
        ("in::test", ["data/test-00000-of-00001.parquet"]),
        ("saved", ["test/data-00000-of-00001.parquet", "train/data-00000-of-00001.parquet"]),
    ],
)
def test_shards_and_splits(source, names):
    for split in ("train", "test"):
        write(f"in/data/{split}.parquet", [{"en": split}])
    Path("in/README.md").write_text("# A card\n")
    if source == "saved":
        datasets.load_dataset("in").save_to_disk("saved")
        datasets.load_from_disk("saved").map(lambda row: {"other": 1})
    translate_file(Shouter(), source, "out", column="en")
    assert sorted(path.relative_to("out").as_posix() for path in Path("out").rglob("*.*")) == names
    for split, rows in datasets.load_dataset("out").items():
        assert list(rows["translation"]) == [split.upper()]


def test_a_shard_without_rows_or_texts_is_written():
    table = pa.Table.from_pylist([{"messages": chat("a")}, {"messages": []}])
    for rows in (table.slice(0, 0), table.slice(1)):
        pq.write_table(rows, "in.parquet")
        translate_file(Shouter(), "in.parquet", "out.parquet", column=CONTENT)
        assert pq.read_table("out.parquet").select(["messages"]) == rows


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("in/a.parquet --column messages.*.text", "'en', 'messages.*.role', 'messages.*.content'"),
        ("a.jsonl --column messages", "'en', 'messages.*.role', 'messages.*.content'"),
        ("in/a.parquet", "needs a --column. Its text columns are: 'en'"),
        ("in/a.parquet --column n", "no column 'n' with text"),
        ("in/a.parquet --column en --into n", "has 'n' already"),
        ("in/a.parquet --column en --into a --into b", "one --into for each"),
        ("in/a.parquet --column en -o in/a.parquet", "would destroy"),
        ("a.jsonl --column en --into en -o a.jsonl", "would destroy"),
        ("a.jsonl --column messages.*.content -o a.jsonl", "would destroy"),
        ("a.jsonl --column en -o out.xlsx", "names another format"),
        ("a.txt -o out.parquet", "names another format"),
        ("mixed.jsonl --column en -o out.parquet", "only in its own format"),
        ("empty.jsonl --column en -o out.parquet", "cannot be written as Parquet"),
        ("in --column en -o out", "b.parquet is not a Parquet file"),
        ("in --column en -o out.parquet", "Name a folder"),
        ("in/*.csv --column en -o out", "No file matches"),
    ],
)
def test_a_fault_is_found_before_the_model_loads(cli, command, cause):
    for name in ("in/a.parquet", "a.jsonl"):
        write(name, [{"en": "a", "n": 1, "messages": chat("a")}])
    write("mixed.jsonl", [{"en": "a", "n": 1}, {"en": "a", "n": "one"}])
    write("empty.jsonl", [{"en": "a", "n": {}}])
    Path("a.txt").touch()
    Path("in/b.parquet").write_bytes(Path("in/a.parquet").read_bytes()[:-9])
    status, _, error = cli("translate", *command.split(), "-m", "./absent")
    assert (status, error.count("\n")) == (1, 1)
    assert cause in error
    assert not list(Path().glob("out*"))
