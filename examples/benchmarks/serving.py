"""Time `penalty-beam serve`: many clients, a short request behind a large one, and memory.

    python examples/benchmarks/serving.py MODEL PAIRS [--lines N] [--requests N] [options of serve]

The clients run on the same machine as the server, and take their share of its cores.
"""

import argparse
import html
import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from typing import Any

import numpy as np
import psutil

from hf_penalty_beam import read_pairs


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        ready = process.stderr.readline()
        while "Ready" not in ready:
            print(ready, end="", file=sys.stderr)
            ready = process.stderr.readline() or sys.exit("The server did not start.")
        self.port, self.process = int(re.findall(r"\d+", ready)[-1]), psutil.Process(process.pid)
        with self.connect() as connection:
            connection.request("GET", "/languages")
            source, target, *_ = json.load(connection.getresponse())
        self.pair = {"source": source["code"], "target": target["code"]}

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection("127.0.0.1", self.port))

    def translate(self, connection: HTTPConnection, q: Any, **fields: Any) -> tuple[float, Any]:
        """The milliseconds that it took, and the translation."""
        began, body = time.perf_counter(), json.dumps({"q": q, **self.pair, **fields}).encode()
        connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
        answer = json.load(connection.getresponse())
        if "error" in answer:
            sys.exit(answer["error"])
        return 1000 * (time.perf_counter() - began), answer["translatedText"]

    def load(
        self, lines: Sequence[str], clients: int
    ) -> tuple[float, dict[int, tuple[float, str]]]:
        """Requests a second, and each line's result. A client sends a line as it gets an answer."""
        waiting, results = enumerate(lines), {}

        def client(_: int) -> None:
            with self.connect() as connection:
                for place, line in waiting:
                    results[place] = self.translate(connection, line)

        began = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(client, range(clients)))
        return len(lines) / (time.perf_counter() - began), results


@contextmanager
def started(*arguments: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "hf_penalty_beam", "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


def throughput(server: Server, lines: Sequence[str]) -> None:
    print("| clients | requests/s | against one | p50 ms | p95 ms | p99 ms | same translation |")
    print("|---|---|---|---|---|---|---|")
    runs = {clients: server.load(lines, clients) for clients in (1, 8, 32)}
    for clients, (rate, results) in runs.items():
        times = np.percentile([took for took, _ in results.values()], [50, 95, 99])
        same = sum(results[place][1] == text for place, (_, text) in runs[1][1].items())
        cells = [clients, f"{rate:.0f}", f"{rate / runs[1][0]:.1f}x", *(f"{t:.0f}" for t in times)]
        print("|", " | ".join(map(str, [*cells, f"{same} of {len(lines)}"])), "|", flush=True)


def waiting(server: Server, lines: Sequence[str], short: str) -> None:
    page = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
    slow = "Copy " + " and ".join(f"{{a{number}}}" for number in range(440))
    large = {
        f"{len(lines):,} lines as a list": (lines, {}),
        "as one text": (" ".join(lines), {}),
        "as an HTML page": (page, {"format": "html"}),
        "440 variables in a sentence, with 10 alternatives": (slow, {"alternatives": 10}),
    }
    print("\n| a large request | takes, ms | a short request: p50 ms | longest, ms |")
    print("|---|---|---|---|")
    for name, (q, fields) in large.items():
        with server.connect() as first, server.connect() as second, ThreadPoolExecutor() as pool:
            whole, times = pool.submit(server.translate, first, q, **fields), []
            while not whole.done():
                times.append(server.translate(second, short)[0])
                time.sleep(0.05)
        cells = whole.result()[0], np.median(times), max(times)
        print(f"| {name} |", " | ".join(f"{cell:.0f}" for cell in cells), "|", flush=True)


def memory(server: Server, lines: Sequence[str], requests: int) -> None:
    """No text is sent twice, so anything that is kept for each would show."""
    texts = [f"{lines[number % len(lines)]} ({number})" for number in range(requests)]
    step, sizes = max(1, requests // 5), {}
    for done in range(0, requests, step):
        server.load(texts[done : done + step], 32)
        sizes[min(requests, done + step)] = server.process.memory_info().rss >> 20
    print("\n| after requests |", " | ".join(f"{count:,}" for count in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    print("| resident memory, MiB |", " | ".join(map(str, sizes.values())), "|")


def stalled(server: Server, count: int = 600, size: int = 1_000_000) -> None:
    head = f"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size + 1}\r\n\r\n"
    before = server.process.memory_info().rss
    with ExitStack() as stack:
        for _ in range(count):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            client.sendall(head.encode() + b"a" * size)
        with server.connect() as connection:
            took = server.translate(connection, "Open the file.")[0]
        grown = (server.process.memory_info().rss - before) >> 20
    print(f"\n{count} uploads that stall after {size:,} bytes add {grown} MiB, ", end="")
    print(f"and a short request then takes {took:.0f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model")
    parser.add_argument("pairs")
    parser.add_argument("--lines", type=int, default=1000, help="for each number of clients")
    parser.add_argument("--requests", type=int, default=10_000, help="for the memory")
    options, others = parser.parse_known_args()
    lines = list(dict.fromkeys(source for source, _ in read_pairs(options.pairs)))
    with started("--model", options.model, *others) as server:
        throughput(server, lines[: options.lines])
        waiting(server, lines[: options.lines], "Open the file.")
        memory(server, lines, options.requests)
        stalled(server)


if __name__ == "__main__":
    main()
