"""What `--endpoint` costs beside a plain client that sends the same requests, and checks nothing.

    python examples/benchmarks/endpoint_costs.py FILE [--sizes 1 1500] [--delays 0 20 100]

FILE has an English text on each line, before any tab. The server is a stub on this machine that
answers any number of requests at once, each after a delay in milliseconds. With no delay, only the
clients' own work is timed.
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import socket
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3

CONCURRENCY = 32


def as_chinese(text):
    """Two characters for each word, which pass the checks. Numbers and placeholders stay."""

    def word(found):
        number = zlib.crc32(found[0].strip().lower().encode())
        return chr(0x4E00 + number % 4000) + chr(0x5E00 + number // 4000 % 4000)

    return re.sub(r" ?\b[A-Za-z]+\b ?", word, text).replace(".", "。")


def serve(listener, delay, log):
    async def answer(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                body = await reader.readexactly(int(re.search(rb"(?i)length: (\d+)", head)[1]))
                if b"/recorded/" in head:
                    with log.open("ab") as file:
                        file.write(body + b"\n")
                source = json.loads(body)["messages"][-1]["content"].rpartition("\n")[2]
                data = json.dumps({"choices": [{"message": {"content": as_chinese(source)}}]})
                await asyncio.sleep(delay / 1000)
                head = f"HTTP/1.1 200 OK\r\nContent-Length: {len(data)}\r\n\r\n"
                writer.write((head + data).encode())

    async def run():
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(run())


@contextmanager
def stub_server(delay, log):
    """Yield its address. Requests to a path under /recorded are appended to `log`."""
    with socket.create_server(("127.0.0.1", 0), backlog=4 * CONCURRENCY) as listener:
        server = multiprocessing.Process(target=serve, args=(listener, delay, log), daemon=True)
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.terminate()


def plain_client(url, log):
    pool = urllib3.PoolManager(maxsize=CONCURRENCY)

    def ask(line):
        answer = pool.request("POST", f"{url}/v1/chat/completions", json=json.loads(line))
        return answer.json()["choices"][0]["message"]["content"]

    with ThreadPoolExecutor(CONCURRENCY) as threads:
        return list(threads.map(ask, Path(log).read_bytes().splitlines()))


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def measure(url, lines, log, rounds):
    from hf_penalty_beam import Translator

    def translator(path):
        settings = {"source_lang": "en", "target_lang": "zh", "concurrency": CONCURRENCY}
        return Translator.from_endpoint(f"{url}/{path}", "stub", **settings)

    log.unlink(missing_ok=True)
    list(translator("recorded/v1").stream(lines))
    source, ours = log.with_name("in.txt"), translator("v1")
    source.write_text("\n".join(lines), "utf-8")
    command = [sys.executable, "-m", "hf_penalty_beam", "translate", source, "--endpoint", url]
    command += ["--model", "stub", "--from", "en", "--to", "zh", f"--concurrency={CONCURRENCY}"]
    script = [sys.executable, __file__, log, "--send-to", url]
    run = {"check": True, "capture_output": True}
    times = [
        (
            seconds(plain_client, url, log),
            seconds(ours, lines),
            seconds(subprocess.run, script, **run),
            seconds(subprocess.run, command, **run),
        )
        for _ in range(rounds)
    ]
    plain, call, plain_process, process = map(min, zip(*times, strict=True))
    requests = len(log.read_bytes().splitlines())
    return (
        f"{requests:,} | {requests / plain:,.0f} | {plain / call:.0%} | "
        f"{plain_process:.2f} s | {process:.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1, 1500])
    parser.add_argument("--delays", nargs="+", type=float, default=[0, 20, 100])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--send-to", help="be the plain client, for the requests in FILE")
    options = parser.parse_args()
    if options.send_to:
        print(*plain_client(options.send_to, options.file), sep="\n")
        return
    lines = [line.split("\t")[0] for line in options.file.read_text("utf-8").splitlines()]
    print(
        "| delay | lines | requests | a plain client's in a second | `Translator`, as a share "
        "| a plain script | the command |\n|---|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "requests.jsonl")
        for delay in options.delays:
            with stub_server(delay, log) as url:
                for some in (lines[:size] for size in options.sizes):
                    row = measure(url, some, log, options.rounds)
                    print(f"| {delay:g} ms | {len(some):,} | {row} |", flush=True)


if __name__ == "__main__":
    main()
