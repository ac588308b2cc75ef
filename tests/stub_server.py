"""A chat completions server on this machine, whose answers and faults a test chooses."""

import json
import re
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Lock, Thread
from typing import NamedTuple

from hf_penalty_beam import Translator

INSTRUCT = "Qwen2.5-7B-Instruct"
DROP, STALL = object(), object()


class Reply(NamedTuple):
    status: int = 200
    body: object = ""  # JSON, or bytes.
    headers: dict = {}  # noqa: RUF012


def completion(content, finish_reason="stop", **fields):
    message = {"role": "assistant", "content": content, **fields}
    return Reply(200, {"choices": [{"message": message, "finish_reason": finish_reason}]})


def error(status, message="No.", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply(status, {"error": {"message": message}}, named)


def chinese(text):
    """Two characters for each word, which pass every check. Numbers and placeholders stay."""

    def word(found):
        number = zlib.crc32(found[0].strip().lower().encode())
        return chr(0x4E00 + number % 4000) + chr(0x5E00 + number // 4000 % 4000)

    return re.sub(r" ?\b[A-Za-z]+\b ?", word, text).replace(".", "。")


def source_of(body):
    return body["messages"][-1]["content"].rpartition("\n")[2]


class StubServer(ThreadingHTTPServer):
    """Gives the replies in `script` first, and then `answer(source, body)`: a string or a reply."""

    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.answer = [], lambda source, body: chinese(source)
        self.bodies, self.headers, self.paths, self.times = [], [], [], []
        self.active = self.most_active = 0
        self.lock, self.closed = Lock(), Event()
        Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def translator(self, model="a-model", **options):
        languages = {"source_lang": "en", "target_lang": "zh"}
        return Translator.from_endpoint(self.url, model, **languages | options)

    @property
    def sources(self):
        return list(map(source_of, self.bodies))

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    def prompt_for(self, source):
        return self.prompts[self.sources.index(source)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.headers.append(dict(self.headers))
            server.paths.append(self.path)
            server.times.append(time.monotonic())
            server.active += 1
            server.most_active = max(server.most_active, server.active)
            reply = server.script.pop(0) if server.script else None
        reply = server.answer(source_of(body), body) if reply is None else reply
        with server.lock:
            server.active -= 1
        if reply is STALL:
            server.closed.wait(30)
        elif reply is not DROP:
            self._send(completion(reply) if isinstance(reply, str) else reply)

    def _send(self, reply):
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(OSError):
            self.send_response_only(reply.status)
            for name, value in {"Content-Length": len(data), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)
