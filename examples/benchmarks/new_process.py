"""What `speed.py` measures in a new process: `new_process.py stock|ours`, with its job on stdin."""

import json
import sys
import time
from pathlib import Path

job = json.load(sys.stdin)
if sys.argv[1] == "stock":
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model = AutoModelForSeq2SeqLM.from_pretrained(job["model"]).to(job["device"])
    tokenizer = AutoTokenizer.from_pretrained(job["model"])

    def translate(lines: list[str]) -> list[str]:
        batch = tokenizer([job["prefix"] + one for one in lines], padding=True, return_tensors="pt")
        options = {"num_beams": 4, "max_length": 512, **job["generation"]}
        ids = model.generate(**batch.to(model.device), **options)
        return tokenizer.batch_decode(ids, skip_special_tokens=True)
else:
    from hf_penalty_beam import Translator

    translate = Translator.from_pretrained(job["model"], target_lang=job["to"])


def peak() -> int | str:
    """On Linux. `getrusage` would count the process that started this one."""
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) >> 10 if status.exists() else ""


lines, began = job["lines"], time.perf_counter()
translate(lines[:1])
found = {"seconds for the first call": f"{time.perf_counter() - began:.2f}"}
found["peak MiB after one line"] = peak()
if len(lines) > 1:
    translate(lines)
    found[f"peak MiB after {len(lines)} lines at once"] = peak()
print(json.dumps(found))
