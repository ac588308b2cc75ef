"""A real server on a free local port, and real clients."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Thread
from urllib.error import HTTPError

import httpx
import pytest
import toy
from holding import BlockableTranslator
from libretranslatepy import LibreTranslateAPI

from hf_penalty_beam import Translator
from hf_penalty_beam.apps.serve import downloads, middleware
from hf_penalty_beam.apps.serve.directions import ServedDirections
from hf_penalty_beam.apps.serve.server import listening
from hf_penalty_beam.apps.serve.settings import KEY_VARIABLE, ServerSettings

PAIR = {"source": "en", "target": "zh"}
ORIGIN = "https://app.example"


class Client(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, trust_env=False, timeout=30)
        self.url = url

    def translate(self, q, **fields):
        return self.post("/translate", json={"q": q, **PAIR, **fields})

    def upload(self, name, content, **fields):
        return self.post("/translate_file", data=PAIR | fields, files={"file": (name, content)})

    def raw(self, body, length=None):
        connection = socket.create_connection(("127.0.0.1", self.base_url.port), 30)
        head = (
            f"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}"
        )
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        return connection


@contextmanager
def serving(translator, *others, **options):
    settings, held = ServerSettings(port=0, **options), BlockableTranslator(translator)
    directions = ServedDirections([held.translator, *others])
    with settings.bind() as bound, listening(directions, settings, bound) as server:
        thread = Thread(target=server.run, args=[[bound]])
        with Client(f"http://127.0.0.1:{bound.getsockname()[1]}") as client:
            client.held = held
            thread.start()
            try:
                yield client
            finally:
                server.should_exit = True
                thread.join()


@pytest.fixture(scope="module")
def client(translator):
    with serving(translator, max_queue=2, upload_seconds=1, origins=(ORIGIN,)) as client:
        yield client


def test_the_real_client(client):
    api = LibreTranslateAPI(client.url)
    assert api.translate("cat sees dog.\nbird.", "en", "zh") == "小猫看见小狗。\n飞鸟。"
    assert api.languages() == [
        {"code": "en", "name": "English", "targets": ["zh"]},
        {"code": "zh", "name": "Chinese", "targets": []},
    ]
    with pytest.raises(HTTPError, match="413"):  # It sends it all before it reads.
        api.translate("cat " * 2_000_000, "en", "zh")


def test_the_protocol(client, translator):
    assert client.translate("cat.", api_key="", format=None).json() == {"translatedText": "小猫。"}
    assert client.translate(["cat.", ""], target="zh-Hans").json() == {
        "translatedText": ["小猫。", ""]
    }
    pages = ["<p>cat.</p><pre>dog.</pre>", "", "dog."]
    expected = ["<p>小猫。</p><pre>dog.</pre>", "", "小狗。"]
    assert client.translate(pages, format="html").json() == {"translatedText": expected}
    (best,) = translator.stream(["cat sees dog."], alternatives=3)
    answer = client.translate("cat sees dog.", alternatives=2).json()
    assert [answer["translatedText"], *answer["alternatives"]] == [
        a.text for a in best.alternatives
    ]
    for way in (
        {"params": {"q": "cat. 🐟", **PAIR}},
        {"content": "q=cat.+🐟&source=en&target=zh".encode()},
        {"data": PAIR, "files": {"q": (None, "cat. 🐟")}},
    ):
        assert client.post("/translate", **way).json()["translatedText"] == translator("cat. 🐟")
    assert client.get("/health").json() == {"status": "ok"}
    body = client.get("/openapi.json").json()["paths"]["/translate"]["post"]["requestBody"]
    assert set(body["content"]["application/json"]["schema"]["required"]) == {"q", *PAIR}


GERMAN, CHINESE = (
    "Heute ist das Wetter sehr schön, und wir gehen spazieren.",
    "今天天气很好，我们去散步。",
)


def test_weblates_settings_form(client):
    for q, answer in (("test", "Test"), (["test"], ["Test"])):  # Old and new releases.
        assert client.translate(q, target="de").json() == {"translatedText": answer}
    assert "en to zh" in client.translate("tests", target="de").json()["error"]
    assert "de" not in [one["code"] for one in client.get("/languages").json()]


def test_discourse_detects_and_then_translates(client):
    for text, language in (("cat.", "en"), ("", "en"), (GERMAN, "de"), (CHINESE, "zh")):
        (found,) = client.post("/detect", data={"q": text, "api_key": ""}).json()
        assert found["language"] == language
    form = {"q": "<p>cat.</p>", "format": "html", "api_key": "", **PAIR}
    assert client.post("/translate", data=form).json() == {"translatedText": "<p>小猫。</p>"}


def test_auto_translates_only_what_may_be_in_a_source_language(client):
    answer = client.translate(["cat.", "", GERMAN, CHINESE], source="auto").json()
    assert answer["translatedText"] == ["小猫。", "", GERMAN, CHINESE]
    assert [one["language"] for one in answer["detectedLanguage"]] == ["en", "en", "de", "zh"]
    page = f'<p class="the first paragraph of this page with all of the words">{GERMAN}</p>'
    for fields in ({"q": GERMAN}, {"q": page, "format": "html"}):
        assert "seems to be in German" in client.translate(source="auto", **fields).json()["error"]
    assert client.upload("a.txt", GERMAN, source="auto").status_code == 400
    assert client.upload("a.txt", "cat.", source="auto").status_code == 200


def test_only_named_origins_may_read_answers(client):
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "content-type",
    }
    for origin, allowed in ((ORIGIN, ORIGIN), ("https://other.example", None)):
        for answer in (
            client.options("/translate", headers={"origin": origin, **asking}),
            client.get("/frontend/settings", headers={"origin": origin}),
            client.post("/translate", content="x" * (2 << 20), headers={"origin": origin}),
        ):
            assert answer.headers.get("access-control-allow-origin") == allowed
    assert client.get("/frontend/settings").json()["language"]["target"]["code"] == "zh"
    with pytest.raises(ValueError, match="no origin"):
        ServerSettings(origins=("example.org",))


def test_several_models_each_with_all_its_pairs(translator, folder_of):
    options = {"source_lang": "en", "target_lang": "de", "generation": {"max_length": 8}}
    many = Translator.from_pretrained(folder_of("nllb"), **options)
    with serving(translator, many) as client:
        targets = {one["code"]: one["targets"] for one in client.get("/languages").json()}
        assert {"zh", "de"} <= set(targets["en"])
        assert client.translate("cat.").json()["translatedText"] == "小猫。"
        for source, target in (("en", "de"), ("de", "en"), ("zh", "de")):
            answer = client.translate("cat sees dog.", source=source, target=target).json()
            assert answer["translatedText"] == many(
                "cat sees dog.", source_lang=source, target_lang=target
            )
        assert client.translate("cat.", source="de", target="de").status_code == 400


@pytest.mark.parametrize(
    "body",
    [
        *("{", "[]", "null", "[" * 9999, '{"q": "\\ud800", "source": "en", "target": "zh"}'),
        *(json.dumps({"q": "cat.", **PAIR, **wrong}) for wrong in [
            {"q": None}, {"q": 7}, {"q": [["cat."]]}, {"target": "de"}, {"target": "zt"},
            {"source": "zh"}, {"source": ["en"]}, {"format": "pdf"}, {"alternatives": 99},
        ]),
    ],
    ids=lambda body: body[:60],
)  # fmt: skip
def test_a_bad_request(client, body):
    answer = client.post("/translate", content=body, headers={"content-type": "application/json"})
    assert (answer.status_code, list(answer.json())) == (400, ["error"])


def test_files(client):
    cue = "1\r\n00:00:01,000 --> 00:00:02,000\r\n{}\r\n"
    url = client.upload("../a film.srt", cue.format("cat.").encode("utf-16")).json()
    download = client.get(url["translatedFileUrl"])
    assert download.content == cue.format("小猫。").encode("utf-16")
    assert download.headers["content-disposition"].endswith("''a%20film_zh.srt")
    table = client.upload("t.csv", b"id,en\n1,dog.\n", column="en").json()["translatedFileUrl"]
    assert client.get(table).text.endswith("1,dog.,小狗。\n")
    assert client.upload("a.docx", b"PK").json()["error"].startswith("a.docx is an office document")
    assert "the field encoding" in client.upload("a.txt", b"caf\xe9").json()["error"]
    for wrong in ({"encoding": "nonsense"}, {"encoding": "hex"}, {"encoding": "a\0"}, {"column": "9"},
                  {"column": "²"}, {"column": "9" * 5000}, {"column": "no"}, {"format": "no"}):  # fmt: skip
        assert (
            client.upload("t.csv", b"id,en\n1,dog.\n", **{"column": "en"} | wrong).status_code
            == 400
        )
    assert client.post("/translate_file", json=PAIR).status_code == 400
    assert client.get("/download_file/other").status_code == 404


def test_an_upload_is_translated_as_the_command_does(client, cli, trained, tmp_path):
    entries = 'msgctxt "a"\nmsgid "cat."\nmsgstr "猫咪。"\n\nmsgctxt "b"\nmsgid "cat."\nmsgstr ""\n'
    (tmp_path / "a.po").write_text(entries, "utf-8")
    assert cli("translate", tmp_path / "a.po", "-m", trained, "-o", tmp_path / "b.po")[0] == 0
    filled = client.get(client.upload("a.po", entries).json()["translatedFileUrl"]).text
    assert (filled, filled.count("猫咪")) == ((tmp_path / "b.po").read_text("utf-8"), 2)
    assert client.translate("cat.").json()["translatedText"] == "小猫。"
    assert client.upload("package.json", '{"name": "cat"}').status_code == 400


def test_downloads_are_bounded(monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", 5)
    kept, file = downloads.Downloads(), downloads.TranslatedFile("a", b"12")
    assert list(map(kept.get, [kept.add(file) for _ in range(3)])) == [None, file, file]


def test_a_body_that_is_too_large_or_too_slow(client):
    assert client.post("/translate", content=iter([b"x" * 600_000] * 2)).status_code == 413
    with client.raw("q=", 1 << 30) as large, client.raw("q=", 9) as slow:
        assert large.recv(99).startswith(b"HTTP/1.1 413")
        assert client.translate("cat.").status_code == 200
        assert slow.recv(99).startswith(b"HTTP/1.1 408")


def test_stalled_uploads_are_evicted_for_active_ones(translator, monkeypatch):
    monkeypatch.setattr(middleware, "_MAX_BUFFERED_BODIES", 1)
    with (
        serving(translator, max_bytes=1000, upload_seconds=99) as client,
        client.raw("q=" + "a" * 600, 999) as stalled,
    ):
        assert client.translate("cat.").status_code == 200
        with client.raw(form := "source=en&target=zh&q=cat.&x=" + "a" * 600, len(form) + 1) as slow:
            assert stalled.recv(99).startswith(b"HTTP/1.1 408")
            slow.sendall(b"a")
            assert slow.recv(99).startswith(b"HTTP/1.1 200")


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_full_queue_and_an_abandoned_request(client):
    def status():  # An empty list needs no translator, only a place in the queue.
        return client.translate([]).status_code

    form = "source=en&target=zh&q="
    with client.held.blocked(lambda: client.raw(form + "cat.")) as first:
        with client.raw(form + "house+house."):
            until(lambda: status() == 429)
            assert client.get("/health").status_code == 200
        until(lambda: status() == 200)
    with first:
        assert first.recv(99).startswith(b"HTTP/1.1 200")
    assert client.translate("dog.").status_code == 200
    assert not any("house house." in call for call in client.held.calls)


def test_a_failure_logs_no_text(client, caplog):
    answer = client.translate("secret " + "boom")
    assert answer.status_code == 500
    assert "RuntimeError" in caplog.text
    assert "secret" not in caplog.text + answer.text


def test_other_addresses_need_a_key(cli, client, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    monkeypatch.setattr(ServerSettings, "bind", lambda _: pytest.fail("It went on to bind."))
    for host in ("0.0.0.0", "::", "", "example.org"):
        status, _, err = cli("serve", "--host", host)
        assert (status, "needs an API key" in err) == (1, True)
    assert client.get("/languages", headers={"host": "rebound.example"}).status_code == 403


def test_a_port_that_is_taken(cli, client):
    assert "Cannot listen" in cli("serve", "--port", client.base_url.port, "-m", "unread")[2]


def test_the_command_with_a_key_a_glossary_and_a_memory_until_sigterm(
    trained, tmp_path, monkeypatch
):
    monkeypatch.setenv(KEY_VARIABLE, "sésame")
    terms = toy.write_tsv(tmp_path / "terms.tsv", [("cat", "鲤鱼")])
    command = [sys.executable, "-m", "hf_penalty_beam", "serve", "-m", trained, "--port", "0"]
    command += ["--glossary", terms, "--max-queue", "1"]
    command += ["--memory", toy.write_tsv(tmp_path / "memory.tsv", [("Goodbye.", "房子。")])]
    logs = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **logs) as process, ThreadPoolExecutor() as pool:
        try:
            ready = next(line for line in process.stdout if "Ready" in line)
            with Client(re.search(r"http://127\.0\.0\.1:\d+", ready)[0]) as client:
                api = LibreTranslateAPI(client.url, "sésame")
                assert "鲤鱼" in api.translate("cat sees dog.", "en", "zh")
                assert api.translate("Goodbye.", "en", "zh") == "房子。"
                assert client.post("/translate", params={"q": "dog", **PAIR}).status_code == 403
                many = [source for source, _ in toy.pairs(600)]

                def send():  # Our probe may hold the only place.
                    while (answer := client.translate(many, api_key="sésame")).status_code == 429:
                        pass
                    return answer

                large = pool.submit(send)
                until(lambda: client.translate([], api_key="sésame").status_code == 429)
                process.send_signal(signal.SIGTERM)
                assert len(large.result().json()["translatedText"]) == 600
            assert process.wait(30) == 0
            assert not re.search("dog|same", process.stdout.read())
        finally:
            process.kill()
