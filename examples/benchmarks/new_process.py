"""What `speed.py` measures in a new process. The job comes on stdin."""

import json
import sys
import time
from pathlib import Path

job = json.load(sys.stdin)
if "beams" in job:
    import torch
    from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

    kind = AutoModelForCausalLM if job["is_causal"] else AutoModelForSeq2SeqLM
    model = kind.from_pretrained(job["model"], dtype=getattr(torch, job["options"]["dtype"]))
    model.to(job["device"])
    side = "left" if job["is_causal"] else "right"
    tokenizer = AutoTokenizer.from_pretrained(job["model"], padding_side=side)

    def translate(count: int) -> list[str]:
        ids, limit = job["batches"][str(count)]
        batch = tokenizer.pad({"input_ids": ids}, return_tensors="pt").to(model.device)
        options = {"num_beams": job["beams"], "max_length": None, "max_new_tokens": limit}
        return tokenizer.batch_decode(model.generate(**batch, **options | job["generation"]))
else:
    from hf_penalty_beam import Profile, Translator
    from hf_penalty_beam.models.runtime.cpu import library

    if "builds" in job:
        library.runnable_builds = lambda: job["builds"]
    options = job["options"] | {"profile": Profile(**job["profile"]), "int8": "int8" in job}
    translator = Translator.from_pretrained(job["model"], **options)

    def translate(count: int) -> list[str]:
        return translator(job["lines"][:count])


def peak() -> int | str:
    """On Linux. `getrusage` would count the process that started this one."""
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) >> 10 if status.exists() else ""


found = []
for count in job["counts"]:
    began = time.perf_counter()
    translate(count)
    found.append((time.perf_counter() - began, peak()))
print(json.dumps(found))
