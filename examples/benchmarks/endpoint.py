"""What `--endpoint` gains over a bare server, and how busy it keeps one.

endpoint.py MODEL PAIRS --to zh [--tagged PAIRS]

It saves MODEL as GGUF and runs `llama-server`, which must be on the PATH, on this machine.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from threading import Thread

import urllib3
from lab import better_and_worse
from llama_cpp_server import convert, running
from markup import chrf_inside, is_well_formed
from transformers import AutoModelForCausalLM, AutoTokenizer

from hf_penalty_beam import Translator, read_pairs, score

SLOTS, CONCURRENCY = 4, 8
POOL = urllib3.PoolManager(maxsize=CONCURRENCY)


def plain_client(url: str, bodies: Sequence[dict]) -> list[str]:
    def ask(body: dict) -> str:
        answer = POOL.request("POST", f"{url}/v1/chat/completions", json=body).json()
        return answer["choices"][0]["message"]["content"] if "choices" in answer else ""

    with ThreadPoolExecutor(CONCURRENCY) as pool:
        return list(pool.map(ask, bodies))


@contextmanager
def recording(url: str) -> Iterator[tuple[str, list[dict]]]:
    """Yield the address of a relay to `url`, and the list of the requests that pass through it."""
    bodies = []

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            answer = POOL.request("POST", url + self.path, json=body)
            self.send_response_only(answer.status)
            self.end_headers()
            self.wfile.write(answer.data)

    ThreadingHTTPServer.request_queue_size = 4 * CONCURRENCY
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        Thread(target=relay.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{relay.server_port}", bodies
        relay.shutdown()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(url: str, options: argparse.Namespace) -> Iterator[str]:
    def translator(address: str, plain: bool = False) -> Translator:
        languages = {"source_lang": "en", "target_lang": options.to}
        return Translator.from_endpoint(address, Path(options.model).name, plain=plain, **languages)

    def compared(path: str) -> Iterator[tuple[str, list[str], list[str], list[str], int]]:
        """The server's greedy answers to whole lines, and then ours, with the number of requests."""
        sources, references = map(list, zip(*read_pairs(path)[: options.lines], strict=True))
        with recording(url) as (relay, bodies):
            translator(relay, plain=True)("Text")
            (prompt,), model = bodies.pop()["messages"], Path(options.model).name
            greedy = [
                {"model": model, "temperature": 0, "max_tokens": 256}
                | {"messages": [prompt | {"content": prompt["content"].removesuffix("Text") + one}]}
                for one in sources
            ]
            yield "the bare server", sources, plain_client(url, greedy), references, len(sources)
            outputs = translator(relay)(sources)
            yield "--endpoint", sources, outputs, references, len(bodies)

    if "quality" in options.parts:
        answers = []
        for name, sources, outputs, references, count in compared(options.pairs):
            kept = sum(map(str.__eq__, sources, outputs))
            scores = score(outputs, references, options.to)
            yield f"{name}: {scores}  unchanged {kept}  requests a line {count / len(sources):.2f}"
            answers.append(outputs)
        yield f"lines made better / worse: {better_and_worse(*answers, references)}"
    if options.tagged:
        for name, sources, outputs, references, count in compared(options.tagged):
            broken = len(sources) - sum(map(is_well_formed, sources, outputs))
            yield (
                f"{name}: broken tags in {broken} of {len(sources)} lines  chrF inside tags "
                f"{chrf_inside(outputs, references):.1f}  requests a line {count / len(sources):.2f}"
            )
    for count in options.sizes if "speed" in options.parts else ():
        sources = [pair.source for pair in read_pairs(options.pairs)[:count]]
        with recording(url) as (relay, bodies):
            list(translator(relay).stream(sources))
        ours = translator(url)
        ratios = [
            seconds(lambda: plain_client(url, bodies)) / seconds(lambda: list(ours.stream(sources)))  # noqa: B023
            for _ in range(options.rounds)
        ]
        yield f"{count} lines: {median(ratios):.0%} of the throughput of a plain client"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pairs")
    parser.add_argument("--to", required=True)
    parser.add_argument("--tagged")
    parser.add_argument("--lines", type=int)
    parser.add_argument("--parts", nargs="*", default=["quality", "speed"])
    parser.add_argument("--sizes", nargs="*", type=int, default=[10, 300])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.gguf")
        model = AutoModelForCausalLM.from_pretrained(options.model)
        convert(model, AutoTokenizer.from_pretrained(options.model), file)
        settings = "--threads", options.threads, "--parallel", SLOTS, "--ctx-size", 1024 * SLOTS
        with running(file, *settings) as url:
            for line in measure(url, options):
                print(line, flush=True)
