"""llama.cpp's greedy search, for `speed.py`. It needs `llama-server` on the PATH."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import gguf
from contenders import THREADS, Batch, Contenders, Settings

MODEL_TYPES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen3": gguf.MODEL_ARCH.QWEN3}


def convert(field: Contenders, path: Path, kind: gguf.GGMLQuantizationType) -> None:
    """The server is given token ids, so it needs no more of the tokenizer than the vocabulary."""
    config, tokenizer = field.model.config, field.prompting.tokenizer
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
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    names = gguf.get_tensor_name_map(MODEL_TYPES[config.model_type], config.num_hidden_layers)
    for name, weight in field.model.named_parameters():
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


@contextmanager
def serving(field: Contenders, precision: str) -> Iterator[Settings]:
    """`precision` is one of its names, such as F32 or Q8_0."""
    path = field.scratch / f"{precision}.gguf"
    convert(field, path, gguf.GGMLQuantizationType[precision])
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()

    def ask(route: str, body: object = None) -> dict:
        connection = HTTPConnection(host, port)
        connection.request("POST" if body else "GET", route, body and json.dumps(body))
        return json.load(connection.getresponse())

    def search(batch: Batch) -> list[list[int]]:
        options = {"top_k": 1, "samplers": ["top_k"], "stop": ["\n"], "return_tokens": True}
        body = {"prompt": batch.ids[0], "n_predict": batch.limit, **options}
        return [ask("/completion", body)["tokens"]]

    options = {"--model": path, "--host": host, "--port": port, "--threads": THREADS}
    options |= {"--parallel": 1, "--ctx-size": 1024, "--cache-ram": 0}
    command = ["llama-server", "--log-disable", *(str(x) for pair in options.items() for x in pair)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError):
                    if ask("/health").get("status") == "ok":
                        break
                time.sleep(0.2)
            yield {"alone": field.in_batches(1, search)}
        finally:
            server.terminate()
