"""Save a language model as GGUF, and run llama.cpp's server on it. It needs `llama-server` on the PATH."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import urllib3
from contenders import THREADS, Batch, Contenders, Settings
from transformers import PreTrainedModel, PreTrainedTokenizerBase

MODEL_TYPES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen3": gguf.MODEL_ARCH.QWEN3}
# Of those that split numbers into digits, by the number of words that they find in ":\n12".
PRE_TOKENIZERS = {3: "qwen2", 4: "smollm"}


def convert(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, path: Path, precision: str = "F32"
) -> None:
    """For a byte-level tokenizer. `precision` is one of llama.cpp's names, such as F32 or Q8_0."""
    config, kind = model.config, gguf.GGMLQuantizationType[precision]
    writer = gguf.GGUFWriter(path, config.model_type)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    words = tokenizer.backend_tokenizer.pre_tokenizer.pre_tokenize_str(":\n12")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[len(words)] if len(words[-1][0]) == 1 else "gpt-2")
    added = tokenizer.added_tokens_decoder
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if n in added else gguf.TokenType.NORMAL
            for n in range(config.vocab_size)
        ]
    )
    writer.add_add_bos_token(False)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.chat_template)
    tokens = tokenizer.convert_ids_to_tokens(range(config.vocab_size))
    writer.add_token_list([token or f"[unused{n}]" for n, token in enumerate(tokens)])
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    names = gguf.get_tensor_name_map(MODEL_TYPES[config.model_type], config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if config.model_type == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
            # Its Llama rotates neighbours, not the two halves of a head.
            weight = (
                weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            )
        own = kind if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        data = gguf.quantize(weight.float().numpy(force=True), own)
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), data, raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def ask(url: str, body: object = None) -> dict:
    return urllib3.request("POST" if body else "GET", url, json=body, retries=False).json()


@contextmanager
def running(path: Path, *options: object) -> Iterator[str]:
    """Yield the address of a server for a GGUF file, on a free port of this machine."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    command = ["llama-server", "--log-disable", "--cache-ram", 0, "--model", path, *options]
    command += ["--host", host, "--port", port]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(urllib3.exceptions.HTTPError):
                    if ask(f"http://{host}:{port}/health").get("status") == "ok":
                        break
                time.sleep(0.2)
            yield f"http://{host}:{port}"
        finally:
            server.terminate()


@contextmanager
def serving(field: Contenders, precision: str) -> Iterator[Settings]:
    """Its greedy search on token ids, for `speed.py`."""
    path = field.scratch / f"{precision}.gguf"
    convert(field.model, field.prompting.tokenizer, path, precision)

    def search(batch: Batch) -> list[list[int]]:
        options = {"top_k": 1, "samplers": ["top_k"], "stop": ["\n"], "return_tokens": True}
        body = {"prompt": batch.ids[0], "n_predict": batch.limit, **options}
        return [ask(f"{url}/completion", body)["tokens"]]

    with running(path, "--threads", THREADS, "--parallel", 1, "--ctx-size", 1024) as url:
        yield {"alone": field.in_batches(1, search)}
