"""`export`, and its upload to a stand-in for the Hub."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import peft
import pytest
import torch
import toy
import transformers as hf
from huggingface_hub import ModelCard
from scipy import sparse

from hf_penalty_beam import PenaltyBeamSearch, Profile, QTable, SourceAwareLength, Translator, score
from hf_penalty_beam.training.hub import export

FILES = {"README.md", "model.safetensors", "penalty_profile.json", "custom_generate/generate.py"}


@pytest.fixture
def run(trained, translator, tmp_path):
    """A run with things that must not be published, and a profile that changes every line."""
    shutil.copytree(trained, tmp_path / "run")
    for name in ("optimizer.pt", "train.tsv", "checkpoint-700/optimizer.pt"):
        (tmp_path / "run" / name).write_text("secret")
    size = len(translator.tokenizer)
    table = QTable.from_matrix(sparse.eye_array(size, format="csr") * -1, translator.tokenizer)
    length = SourceAwareLength(weight=20, stretch=0.8)
    Profile(length=length, attention=False, qtable=table, qtable_weight=1).save_pretrained(
        tmp_path / "run"
    )
    return tmp_path / "run"


def test_an_exported_folder_generates_with_our_search(run, cli, tmp_path):
    out, pairs = tmp_path / "out", toy.pairs(10)
    assert cli("export", run, "-o", out, "--test", toy.write_tsv(tmp_path / "t.tsv", pairs))[0] == 0
    for file in filter(os.path.isfile, out.rglob("*")):
        assert b"secret" not in file.read_bytes()
        assert bytes(tmp_path) not in file.read_bytes()
    sources, references = zip(*pairs, strict=True)
    card = ModelCard.load(out / "README.md")
    assert card.data.language == ["en", "zh"]
    assert f"{score(Translator.from_pretrained(out)(sources), references).chrf:.2f}" in card.text

    model, tokenizer = (
        hf.AutoModelForSeq2SeqLM.from_pretrained(out),
        hf.AutoTokenizer.from_pretrained(out),
    )
    batch = {**tokenizer(sources, padding=True, return_tensors="pt"), "max_length": 30}
    ours = model.generate(**batch, custom_generate=PenaltyBeamSearch(tokenizer, run)).tolist()
    assert ours != model.generate(**batch).tolist()
    assert (
        ours == model.generate(**batch, custom_generate=str(out), trust_remote_code=True).tolist()
    )
    trusting = hf.AutoModelForSeq2SeqLM.from_pretrained(str(out), trust_remote_code=True)
    assert ours == trusting.generate(**batch).tolist()
    assert ours == trusting.generate(**batch, trust_remote_code=True).tolist()
    assert "exists already" in cli("export", run, "-o", out)[2]


@pytest.mark.parametrize(
    ("is_saved", "more"),
    [(True, {}), (False, {"modules_to_save": ["fc2"]}), (True, {"target_modules": ["lm_head"]})],
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # PEFT's, about tied weights.
def test_an_exported_lora_run_stands_alone(trained, cli, tmp_path, is_saved, more):
    base, run, out = (tmp_path / name for name in ("base", "run", "out"))
    shutil.copytree(trained / "checkpoint-700", base)
    tokenizer = hf.AutoTokenizer.from_pretrained(trained)
    batch = tokenizer(["cat sees dog."], text_target=["小猫"], return_tensors="pt")
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(base)
    untuned = model(**batch).logits
    torch.manual_seed(0)
    config = peft.LoraConfig(**{"target_modules": ["q_proj", "v_proj"], **more})
    model = peft.get_peft_model(model, config).eval()
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight) * weight.requires_grad
    tuned = model(**batch).logits
    assert not torch.allclose(tuned, untuned, atol=0.01)
    # Only our search reads the table, which bans the first word of the stock search.
    start, first = model.generate(input_ids=batch.input_ids, max_length=9)[0, :2].tolist()
    ban = sparse.csr_array(([-99], ([start], [first])), shape=[len(tokenizer)] * 2)
    profile = Profile(qtable=QTable.from_matrix(ban, tokenizer), qtable_weight=1)
    if is_saved:
        for part in (model, tokenizer, profile):
            part.save_pretrained(run)
        assert cli("export", run, "-o", out)[0] == 0
    else:
        export(Translator(model, tokenizer, profile), out)
        assert torch.equal(model(**batch).logits, tuned)
    shutil.rmtree(base)
    for file in filter(os.path.isfile, out.rglob("*")):
        assert "adapter" not in file.name
        assert bytes(tmp_path) not in file.read_bytes()
    alone = hf.AutoModelForSeq2SeqLM.from_pretrained(str(out), trust_remote_code=True)
    torch.testing.assert_close(alone(**batch).logits, tuned, atol=1e-4, rtol=1e-4)
    assert alone.generate(input_ids=batch.input_ids, max_length=9)[0, 1] != first


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        body, hub = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server
        address, reply = f"http://127.0.0.1:{hub.server_port}/me/model", {}
        if self.path.endswith("/repos/create"):
            request = json.loads(body)
            private = bool(request.get("private")) or request.get("visibility") == "private"
            hub.private = private if hub.private is None else hub.private
            reply = {"url": address}
        elif "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            reply = {
                "files": [{"path": file["path"], **mode} for file in json.loads(body)["files"]]
            }
        elif "/commit/" in self.path:
            files = [
                row["value"] for row in map(json.loads, body.splitlines()) if row["key"] == "file"
            ]
            hub.files |= {file["path"]: base64.b64decode(file["content"]) for file in files}
            reply = {"commitUrl": f"{address}/commit/{'a' * 40}", "commitOid": "a" * 40}
        elif self.path.startswith("/api/models/"):
            reply = {"id": "me/model", "private": hub.private}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = answer


@pytest.mark.parametrize(("exists_as_private", "uploads"), [(None, True), (False, False)])
def test_an_upload_is_private(run, tmp_path, exists_as_private, uploads):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.private, hub.files = exists_as_private, {}
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_TOKEN": "stand-in"}
        settings |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1"}
        command = [
            "-m",
            "hf_penalty_beam",
            "export",
            run,
            "-o",
            tmp_path / "out",
            "--push",
            "me/model",
        ]
        done = subprocess.run(
            [sys.executable, *command], env=os.environ | settings, capture_output=True, text=True
        )
        hub.shutdown()
    assert (done.returncode == 0, hub.private, set(hub.files) >= FILES) == (uploads,) * 3, (
        done.stderr
    )
    assert not any(b"secret" in content for content in hub.files.values())
    assert uploads or "is public" in done.stderr


def test_a_network_error_in_an_upload_is_one_line(tmp_path, python):
    code = (
        "from hf_penalty_beam.training.hub import push\n"
        "try: push('.', 'me/a')\nexcept ValueError as e: print(e)"
    )
    with socket.socket() as closed:  # Ours, and not listening.
        closed.bind(("127.0.0.1", 0))
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_TOKEN": "none",
        }
        out = python(
            "-c", code, env=os.environ | settings | {"NO_PROXY": "127.0.0.1"}, cwd=tmp_path
        )
    assert out.startswith(". is written, but the upload failed")
