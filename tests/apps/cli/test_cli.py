"""The command: its output, and one line for each fault."""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def test_translates_standard_input(python, trained):
    command = ["-m", "hf_penalty_beam", "translate", "--model", trained]
    assert python(*command, input="cat.\n\ndog.\n") == "小猫。\n\n小狗。\n"


def test_score(cli, tmp_path):
    (tmp_path / "hyp").write_text("a b c d e\n")
    (tmp_path / "ref.tsv").write_text("x\ta b c d e\n")
    status, out, _ = cli(
        "score", "--hyp", tmp_path / "hyp", "--ref", tmp_path / "ref.tsv", "--json"
    )
    assert (status, round(json.loads(out)["bleu"])) == (0, 100)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("你好".encode("gbk"), [], "line 1: not UTF-8"),
        ("cat".encode("utf-16-le"), [], "--encoding"),
        (b"cat.", ["--encoding", "rot13"], "no encoding"),
        (b"cat.", ["--encoding", "idna"], "no encoding"),
        (b"%PDF-1.7", [], "a PDF file"),
        (b"cat.", ["--review", "list.pdf"], ".csv or an .html"),
        (b"cat.\n" + b"a" * 1_000_001, [], "line 2: longer than 1,000,000"),
        (b"cat.", ["--model", "./no/such/model"], "no/such/model"),
        (b"cat.", ["--model", "damaged"], "Cannot load the model damaged"),
        (b"cat.", ["--keep", "(a"], "(a"),
        (b"cat.", ["--beams", "0"], "--beams"),
        (b"cat.", ["--beams", "1000"], "256"),
        (b"cat.", ["--profile", "./none.json"], "No profile"),
        (b"cat.", ["--profile", "in.txt"], "not a profile"),
        (b"cat.", ["--profile", "paper", "--plain"], "no profile"),
        (b"cat.", ["--to", "de"], "not into de"),
        (b"cat.", ["--device", "abacus"], "abacus"),
        (b"cat.", ["--column", "a"], "no column 'a'"),
        (b"cat.", ["-o", "no/out"], "folder does not exist"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_is_one_line_and_leaves_the_output_unchanged(
    cli, trained, tmp_path, monkeypatch, content, options, cause
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained / "checkpoint-70", "damaged")
    Path("damaged/model.safetensors").write_bytes(b"\0" * 99)
    Path("in.txt").write_bytes(content)
    Path("out").write_text("earlier")
    status, out, err = cli(
        "translate", "in.txt", "-o", "out", "--overwrite", "-m", trained, *options
    )
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert Path("out").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["damaged", "in.txt", "out"]


def test_a_full_disk_leaves_the_output_unchanged(trained, tmp_path):
    (tmp_path / "in.txt").write_text("cat sees dog.\n" * 2000)
    (tmp_path / "out").write_text("earlier")
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "hf_penalty_beam",
            "translate",
            "in.txt",
            "-o",
            "out",
            "--overwrite",
            "-m",
            trained,
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "out").read_text() == "earlier"


@pytest.mark.parametrize(
    "command",
    [
        "translate b.txt -o b.txt",
        "translate b.txt -o link.txt",
        "translate b.txt -o hard.txt",
        "translate p.csv --column 1 --review p.csv",
        "translate b.txt --profile p.json -o p.json",
        "translate b.txt -m model -o model/config.json",
        "translate b.partial -o b --resume",
        "qtable p.csv -o p.csv",
        "qtable p.csv --profile model -o model",
        "tune dev.csv --train p.csv -o p.csv",
        "compare p.csv --json p.csv",
        "rerank model dev.csv --ref b.txt -o ./model/../b.txt",
        "train p.csv --dev dev.csv -o p.csv",
        "export model -o p.csv --test p.csv",
    ],
)
def test_an_output_that_is_an_input_is_refused(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("model").mkdir()
    names = "b.txt b.partial p.csv dev.csv p.json model/config.json model/penalty_profile.json"
    for name in names.split():
        Path(name).write_text("a,b\n")
    Path("link.txt").symlink_to("b.txt")
    Path("hard.txt").hardlink_to("b.txt")
    status, _, err = cli(*command.split())
    assert (status, "would destroy the input" in err) == (1, True)
    assert {path.read_text() for path in tmp_path.rglob("*") if path.is_file()} == {"a,b\n"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compare p.csv -o x.html --json x.html", "Two outputs"),
        ("qtable p.csv -o p.csv/deep/p.json", "p.csv is not a folder"),
        ("train p.csv --dev p.csv -o p.csv/run", "p.csv is not a folder"),
        ("export absent -o .", "exists already"),
        ("rerank absent p.csv --save-average .", "exists already"),
        ("translate p.csv --column 1 -o new/", "it is a folder"),
    ],
)
def test_a_bad_output_is_found_before_the_model_is_looked_for(
    cli, tmp_path, monkeypatch, command, cause
):
    monkeypatch.chdir(tmp_path)
    Path("p.csv").write_text("a,b\n")
    model = [] if "absent" in command else ["--model", "./absent"]
    assert cause in cli(*command.split(), *model)[2]


def test_the_target_language_defaults_to_the_catalogues(cli, trained, tmp_path):
    for language in ("de", "zh_TW"):
        (tmp_path / "a.po").write_text(f'msgid ""\nmsgstr "Language: {language}\\n"\n')
        status, out, err = cli("translate", tmp_path / "a.po", "--model", trained)
        assert (status, out, f"is for {language}" in err) == (1, "", True)


def test_a_glossary_alternatives_and_explanations(cli, trained, tmp_path):
    (tmp_path / "in.txt").write_text("cat sees dog.\n")
    (tmp_path / "terms.csv").write_text("en,zh\ndog,狗\ncat,貓咪\n", encoding="utf-8")
    command = [
        "translate",
        tmp_path / "in.txt",
        "-m",
        trained,
        "--glossary",
        tmp_path / "terms.csv",
    ]
    line = json.loads(cli(*command, "--alternatives", 2, "--explain")[1])
    first, second = line["alternatives"]
    assert first["text"] == line["translation"] == "貓咪看见小狗。" != second["text"]
    assert first["score"] == line["score"] > second["score"]
    assert set(line["explanation"][0]["tokens"][0]) == {"text", "log_probability", "charges"}
    assert cli(*command, "-o", tmp_path / "terms.csv")[0] == 1
    assert (tmp_path / "terms.csv").read_text("utf-8").startswith("en,zh")


def test_repeated_memory_glossary_and_keep_options_are_merged(cli, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("red cat.\nbig dog.\ncat sees dog.\ndog sees big red.\n")
    for name, row in {
        "a": "red cat.,甲。",
        "b": "big dog.,乙。",
        "c": "cat,貓咪",
        "d": "dog,犬",
    }.items():
        Path(f"{name}.csv").write_text(f"en,zh\n{row}\n", "utf-8")
    command = ["translate", "in.txt", "-m", trained, "--exact-only"]
    out = cli(*command, "--memory", "a.csv", "--memory", "b.csv", "--review", "r.csv")[1]
    assert out.splitlines()[:2] == ["甲。", "乙。"]
    assert '"memory","red cat.","甲。"' in Path("r.csv").read_text("utf-8")
    out = cli(
        *command, *["--glossary", "c.csv", "--glossary", "d.csv", "--keep", "big", "--keep", "red"]
    )[1]
    assert out.splitlines()[2] == "貓咪看见犬。"
    assert "big" in out.splitlines()[3] and "red" in out.splitlines()[3]
