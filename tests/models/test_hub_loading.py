"""Loading from a Hub that runs in the test."""

import hashlib
import json
import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from safetensors.torch import load_file

from hf_penalty_beam import Profile, Translator

OPUS = "Helsinki-NLP/opus-mt-en-zh"
# The Hub's address is read on import, so one new process tries everything.
CLIENT = f"""
import json, os, threading, urllib.request, transformers
from hf_penalty_beam import *

def tell(name):
    urllib.request.urlopen(f"{{os.environ['HF_ENDPOINT']}}/tell/{{name}}")

def weight(name, **options):
    try:
        translator = Translator.from_pretrained(name, **options)
    except PenaltyBeamError as error:
        return str(error)
    return [one.profile.qtable_weight for one in (translator, PenaltyBeamSearch(translator.tokenizer))]

found = {{status: weight(f"fails/{{status}}") for status in ("401", "403", "429", "503")}}
found["mirror"] = weight("fails/404")
found["named"] = Translator.from_pretrained("fails/503", "paper").profile.length.form
found["main"] = weight("me/model", token="secret")
found["old"] = weight("me/model", token="secret", revision="old", subfolder="sub")
found["absent"] = weight("{OPUS}")
found["threads"] = [t.name for t in threading.enumerate() if "conversion" in t.name]
tell("cached")
found["cached"] = weight("{OPUS}")
print(json.dumps(found))
"""


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        self.server.paths.append(self.path)
        status, body, headers = self.find()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def find(self):
        file = re.fullmatch(r"/(\S+?/\S+?)/resolve/(\w+)/(.+)", self.path)
        info = re.fullmatch(r"/api/models/([^/]+/[^/?]+)(?:/revision/(\w+))?(\?.*)?", self.path)
        if not (file or info):
            return 200, b"[]" if "/tree/" in self.path else b"{}", {}
        repository, revision = (file or info).groups()[:2]
        commit = "b" * 40 if revision in ("old", "b" * 40) else "a" * 40
        if repository == "me/model" and self.headers.get("Authorization") != "Bearer secret":
            return 401, b"", {}
        if info:
            return 200, json.dumps({"id": repository, "sha": commit}).encode(), {}
        if repository.startswith("fails/") and "profile" in file[3]:
            return int(repository[-3:]), b"", {}
        path = self.server.root / ("opus" if repository == OPUS else commit[0]) / file[3]
        if not path.is_file():
            return 404, b"", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
        body = path.read_bytes()
        return 200, body, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}

    do_GET = do_HEAD = answer

    def log_message(self, *_):
        pass


def test_the_profile_comes_from_where_the_model_does(trained, python, tmp_path):
    for folder, weight in (("a", 1), ("b", 2), ("b/sub", 3), ("opus", None)):
        shutil.copytree(trained / "checkpoint-70", tmp_path / folder)
        if weight:
            Profile(qtable_weight=weight).save_pretrained(tmp_path / folder)
    weights = tmp_path / "opus/model.safetensors"  # That repository has a .bin alone.
    torch.save(
        {k: v.clone() for k, v in load_file(weights).items()},
        weights.with_name("pytorch_model.bin"),
    )
    weights.unlink()
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.root, hub.paths = tmp_path, []
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "NO_PROXY": "127.0.0.1"}
        settings |= {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "0", "HF_TOKEN": ""}
        found = json.loads(python("-c", CLIENT, env=os.environ | settings))
        hub.shutdown()
    for status in ("401", "403", "429", "503"):
        assert f"No profile could be fetched from fails/{status}" in found.pop(status)
    assert found == {
        "mirror": [0, 0],
        "named": "paper",
        "main": [1, 1],
        "old": [3, 3],
        "absent": [0, 0],
        "threads": [],
        "cached": [0, 0],
    }
    assert hub.paths[-1] == "/tell/cached"
    assert not any("discussions" in path or "commits" in path for path in hub.paths)


@pytest.mark.parametrize("options", [{"dtype": torch.bfloat16}, {"torch_dtype": "bfloat16"}])
def test_transformers_loading_arguments(trained, tmp_path, options):
    shutil.copytree(trained / "checkpoint-70", tmp_path / "sub")
    Profile(qtable_weight=2).save_pretrained(tmp_path / "sub")
    loaded = Translator.from_pretrained(
        tmp_path, subfolder="sub", device=-1, beams=2, attn_implementation="eager", **options
    )
    assert (loaded.model.dtype, loaded.profile.qtable_weight, loaded.beams) == (
        torch.bfloat16,
        2,
        2,
    )
    assert loaded.model.config._attn_implementation == "eager"
