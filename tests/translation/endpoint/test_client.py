"""Waiting, errors, concurrency and the key."""

import pickle
import threading
import time

import pytest
from stub_server import DROP, STALL, Reply, StubServer, chinese, error

from hf_penalty_beam import PenaltyBeamError, Translator
from hf_penalty_beam.translation.endpoint.client import KEY_VARIABLE, base_url, is_on_this_machine
from hf_penalty_beam.utils.errors import EndpointError

TEXT, KEY = "The cat sleeps.", "sk-very-secret"
MALFORMED = [Reply(200, b"<html>"), Reply(200, {"choices": []}), Reply(200, {"choices": [{}]})]
CUT_BODY = Reply(200, b'{"cho', {"Content-Length": 99})


def lines(count):
    return [f"Read page {number} again." for number in range(count)]


@pytest.mark.parametrize(
    "fault",
    [error(429), error(500), error(503, Retry_After="soon"), DROP, CUT_BODY, *MALFORMED],
)
def test_a_passing_fault_changes_nothing(server, fault):
    server.script = [fault] * 2
    (result,) = server.translator().stream(TEXT)
    assert (result.text, result.flags) == (chinese(TEXT), ())
    assert server.bodies == server.bodies[:1] * 3


def test_a_stalled_request_is_sent_again(server):
    server.script = [STALL]
    assert server.translator(timeout=0.3)(TEXT) == chinese(TEXT)


def test_retry_after_is_honoured_and_holds_back_the_next_request(server):
    server.script = [error(429, Retry_After="1")]
    server.translator(concurrency=1)(lines(2))
    assert server.times[1] - server.times[0] >= 1


def test_a_restarting_server_is_waited_for():
    with StubServer() as server:
        translator = server.translator()
        translator(TEXT)
    restarted = []
    timer = threading.Timer(0.1, lambda: restarted.append(StubServer(server.server_port)))
    timer.start()
    assert translator(TEXT) == chinese(TEXT)
    timer.join()
    restarted[0].__exit__()


def test_a_dead_server_is_named():
    with StubServer() as server:
        translator = server.translator(timeout=0.2)
    with pytest.raises(EndpointError, match=f"Cannot connect to {server.url} .*refused"):
        translator(lines(50))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (error(401, f"Wrong key {KEY}"), f"does not accept the key .401.*{KEY_VARIABLE}"),
        (error(404, "model 'a-model' not found"), "has no model a-model"),
        (error(400, f"Unknown\nmodel.\x1b {KEY}"), r"a-model .400.: Unknown model. \*\*\*$"),
        (error(500, "Out of memory"), "500.: Out of memory"),
        (error(503, "Loading"), "stays busy"),
        (DROP, "drops the connection"),
        (STALL, "timed out after 0.2 s"),
        (MALFORMED[0], "malformed"),
    ],
)
def test_a_lasting_fault_ends_in_its_cause(server, monkeypatch, caplog, reply, cause):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    server.answer = lambda *_: reply
    with caplog.at_level("DEBUG"), pytest.raises(EndpointError, match=cause) as raised:
        server.translator(timeout=0.2, concurrency=2)(lines(200))
    assert KEY not in str(raised.value) + caplog.text
    assert len(set(server.sources)) < 10  # The other lines were never sent.


@pytest.mark.parametrize("reply", [error(400, "Too long"), error(413), MALFORMED[0]])
def test_a_text_that_the_server_rejects_is_flagged_alone(server, reply):
    server.answer = lambda source, _: reply if "cat" in source else chinese(source)
    bad, good = server.translator().stream([TEXT, "The dog runs."])
    assert (bad.text, "refused" in bad.flags) == (TEXT, True)
    assert (good.text, good.flags) == (chinese("The dog runs."), ())


def test_requests_overlap_up_to_the_limit_and_keep_their_order(server):
    together = threading.Barrier(3, timeout=10)

    def answer(source, _):
        time.sleep(0.003 * together.wait())
        return chinese(source)

    server.answer, texts = answer, lines(12)
    translator = server.translator(concurrency=3)
    assert translator(texts) == list(map(chinese, texts))
    assert translator(" ".join(texts)) == "".join(map(chinese, texts))  # One text's sentences too.
    assert server.most_active == 3


def test_results_arrive_before_the_rest_is_done_and_closing_stops_the_rest(server):
    server.answer = lambda source, _: chinese(source) if " 0 " in source else STALL
    results = server.translator(concurrency=2).stream(lines(100))
    assert next(results).text == chinese(lines(1)[0])
    results.close()
    server.closed.set()
    time.sleep(0.05)
    assert len(server.bodies) <= 4


def test_a_repeated_text_is_sent_once(server):
    server.translator()([TEXT, f"{TEXT} {TEXT}", TEXT])
    assert server.sources == [TEXT]


def test_only_our_own_variable_is_read_and_the_key_is_kept_nowhere(server, monkeypatch):
    with StubServer() as proxy:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("OPENAI_API_KEY", "another-service")
        translator = server.translator()
        before = pickle.dumps(translator)
        translator(TEXT)
        monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\n")
        translator(TEXT)
        server.translator(key_variable=None)(TEXT)
    assert [one.get("Authorization") for one in server.headers] == [None, f"Bearer {KEY}", None]
    assert not proxy.bodies
    assert pickle.dumps(translator) == before and KEY not in str(translator.signature())
    assert pickle.loads(before)(TEXT) == chinese(TEXT)


def test_a_broken_key_is_not_shown(server, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\nmore")
    with pytest.raises(EndpointError, match=KEY_VARIABLE) as raised:
        server.translator()(TEXT)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("status", [302, 307, 308])
def test_a_redirect_is_not_followed(server, status):
    with StubServer() as other, pytest.raises(EndpointError, match="redirects"):
        server.script = [Reply(status, b"", {"Location": f"{other.url}/chat/completions"})]
        server.translator()(TEXT)
    assert not other.bodies


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_an_address_may_be_written_in_several_ways(server, path):
    Translator.from_endpoint(server.url.removesuffix("/v1") + path, "m", target_lang="zh")(TEXT)
    assert server.paths == ["/v1/chat/completions"]


@pytest.mark.parametrize(
    "url", ["", "localhost:80", "file:///a", "http://", "http://a:secret@b", "http://b/?key=secret"]
)
def test_a_wrong_address_is_refused_and_not_repeated(url):
    with pytest.raises(PenaltyBeamError, match="An endpoint") as raised:
        base_url(url)
    assert "secret" not in str(raised.value)


def test_which_addresses_are_on_this_machine():
    own = ["localhost", "LOCALHOST:80", "127.0.0.1", "[::1]:80"]
    others = ["localhost.example", "127.0.0.1.example", "192.0.2.1", "a.example\\@localhost"]
    found = [host for host in own + others if is_on_this_machine(base_url(f"http://{host}"))]
    assert found == own
