"""`--endpoint` through files, folders, datasets, `sync` and `serve`."""

import json
import os
import subprocess
import sys

import httpx
import pytest
from stub_server import INSTRUCT, StubServer, chinese, error

from hf_penalty_beam import translate_dataset
from hf_penalty_beam.apps.sync import translators
from hf_penalty_beam.translation.endpoint.client import KEY_VARIABLE, TRUST_VARIABLE

KEY = "sk-very-secret"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with StubServer() as server:
        server.options = ["--endpoint", server.url, "-m", INSTRUCT, "--from", "en", "--to", "zh"]
        yield server
    assert not [x for x in tmp_path.rglob("*") if x.is_file() and KEY.encode() in x.read_bytes()]


def test_a_folder_with_context_instructions_and_a_review(server, cli, tmp_path):
    (tmp_path / "en").mkdir()
    (tmp_path / "en/a.md").write_text("# The door\n\nIt is `shut` today.\n")
    entries = (
        f'#. {note}\nmsgctxt "{note}"\nmsgid "Open"\nmsgstr ""\n' for note in ("Verb", "State")
    )
    (tmp_path / "en/b.po").write_text("\n".join(entries))
    server.answer = lambda source, body: "开着" if "State" in str(body) else chinese(source)
    options = "--instructions", "Be formal.", "--review", "review.csv", "--concurrency", 2
    assert cli("translate", "en", "-o", "zh", *server.options, *options)[0] == 0
    assert (tmp_path / "zh/a.md").read_text().startswith(f"# {chinese('The door')}")
    catalogue = (tmp_path / "zh/b.po").read_text()
    assert catalogue.index(chinese("Open")) < catalogue.index("开着")
    assert "The door" in server.prompt_for("It is X1 today.")
    assert all("Be formal." in prompt for prompt in server.prompts)
    assert "开着" in (tmp_path / "review.csv").read_text()


def test_finished_work_survives_a_server_that_fails(server, cli, tmp_path):
    lines = [f"Read page {number} again." for number in range(30)]
    (tmp_path / "in.txt").write_text("\n".join(lines))
    command = "translate", "in.txt", "-o", "out.txt", *server.options, "--concurrency", 1
    server.answer = lambda source, _: chinese(source) if len(server.bodies) <= 20 else error(401)
    status, _, errors = cli(*command)
    assert status == 1 and "--resume" in errors and "the key" in errors.splitlines()[-1]
    assert not (tmp_path / "out.txt").exists()
    server.answer, server.bodies = lambda source, _: chinese(source), []
    assert cli(*command, "--resume")[0] == 0 and len(server.bodies) <= 12
    assert (tmp_path / "out.txt").read_text().splitlines() == list(map(chinese, lines))


@pytest.mark.parametrize("option", ["--explain", "--int8", "--beams=4", "--profile=paper"])
def test_an_option_that_needs_scores_is_refused(server, cli, tmp_path, option):
    (tmp_path / "in.txt").write_text("The cat sleeps.")
    status, _, errors = cli("translate", "in.txt", *server.options, option)
    assert status == 1 and "cannot be used with an endpoint" in errors and not server.bodies


def test_the_command_loads_no_torch(server, python, tmp_path):
    (tmp_path / "in.md").write_text("# The *cat* sleeps\n")
    (tmp_path / "terms.csv").write_text("cat,猫咪\n", "utf-8")
    (tmp_path / "old.tsv").write_text("The dog sleeps\t小狗在睡觉\n", "utf-8")
    command = ["translate", "in.md", "-o", "out.md", *server.options]
    command += ["--glossary", "terms.csv", "--memory", "old.tsv"]
    code = "import sys; from hf_penalty_beam.apps.cli import main; print(main(), *sys.modules)"
    status, *modules = python("-c", code, *command).split()
    assert status == "0" and not {"torch", "transformers"} & set(modules)
    assert "猫咪" in (tmp_path / "out.md").read_text("utf-8") and "小狗" in server.prompts[0]


def test_a_dataset(server, tmp_path):
    from datasets import Dataset

    rows = Dataset.from_dict({"text": ["The cat sleeps.", "Dogs bark."]})
    done = translate_dataset(server.translator(INSTRUCT), rows, "text")
    assert list(done["translation"]) == list(map(chinese, rows["text"]))
    assert "cat" not in server.prompt_for("Dogs bark.")
    rows.save_to_disk(tmp_path / "rows")
    for _ in range(2):  # The second call reads the cache.
        translate_dataset(server.translator(INSTRUCT), Dataset.load_from_disk("rows"), "text")
    assert len(server.bodies) == 4


@pytest.fixture
def project(server, tmp_path):
    (tmp_path / "en.yml").write_text("# On the door's button\nopen_door: Open\n")
    (tmp_path / "penalty-beam.toml").write_text(
        f'endpoint = "{server.url}"\nmodel = "{INSTRUCT}"\nfrom = "en"\nto = ["zh", "zh-Hant"]\n'
        'review = "review.csv"\n[languages.zh]\ninstructions = "Be formal."\n'
        '[[files]]\nsource = "en.yml"\ntarget = "{lang}.yml"\n'
    )


def test_a_project_uses_a_server_on_this_machine_without_the_key(project, server, cli, tmp_path):
    assert cli("sync")[0] == 0
    assert f"open_door: {chinese('Open')}" in (tmp_path / "zh.yml").read_text()
    assert all(part in server.prompts[0] for part in ("open_door", "door's button", "Be formal."))
    assert "Traditional" in server.prompts[-1] and "formal" not in server.prompts[-1]
    assert not any("Authorization" in headers for headers in server.headers)


def test_a_project_sends_nothing_to_another_machine_until_the_user_lists_it(
    project, server, cli, monkeypatch
):
    monkeypatch.setattr(translators, "is_on_this_machine", lambda _: False)
    monkeypatch.setenv(TRUST_VARIABLE, f"{server.url}/other {server.url[:-4]}")
    status, _, errors = cli("sync")
    assert status == 1 and f"{TRUST_VARIABLE}={server.url}" in errors and not server.bodies
    monkeypatch.setenv(TRUST_VARIABLE, f"{server.url}/other,{server.url}/")
    assert cli("sync")[0] == 0
    assert {headers["Authorization"] for headers in server.headers} == {f"Bearer {KEY}"}


def test_one_language_may_have_an_endpoint_beside_a_local_model(server, cli, tmp_path):
    (tmp_path / "en.yml").write_text("open: Open\n")
    config = 'from = "en"\nto = "zh"\nbeams = 2\nint8 = true\n'
    files = '[[files]]\nsource = "en.yml"\ntarget = "{lang}.yml"\n'
    served = f'endpoint = "{server.url}"\nmodel = "a-model"\n'
    (tmp_path / "penalty-beam.toml").write_text(config + served + files)
    assert "cannot be used with an endpoint" in cli("sync")[2]
    (tmp_path / "penalty-beam.toml").write_text(f"{config}[languages.zh]\n{served}{files}")
    assert cli("sync")[0] == 0 and server.sources == ["Open"]


@pytest.mark.slow
def test_serve(server):
    command = [sys.executable, "-m", "hf_penalty_beam", "serve", "--port", "0", *server.options[:4]]
    command += ["--languages", "en,zh,de"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ) as process:
        try:
            url = next(line for line in process.stderr if "Ready" in line).split()[-1]
            fields = {"q": "The cat sleeps.", "source": "en", "target": "zh"}
            answer = httpx.post(f"{url}/translate", json=fields)
            assert answer.json() == {"translatedText": chinese(fields["q"])}
            assert httpx.get(f"{url}/languages").json()[0]["targets"] == ["zh", "de"]
            server.answer = lambda *_: error(404)
            answer = httpx.post(f"{url}/translate", json=fields)
            assert answer.status_code == 502 and server.url not in json.dumps(answer.json())
        finally:
            process.terminate()
