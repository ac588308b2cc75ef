"""Add the penalties to stock `generate`: `python examples/logits_processor.py [MODEL [PREFIX]]`."""

import sys

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_penalty_beam import penalty_processors

name = sys.argv[1] if len(sys.argv) > 1 else "Helsinki-NLP/opus-mt-en-zh"
prefix = sys.argv[2] if len(sys.argv) > 2 else ">>cmn_Hans<< "
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)

texts = ["Is it ready? No, not yet. Please wait a minute.", "Goodbye"]
batch = tokenizer([prefix + text for text in texts], padding=True, return_tensors="pt")
processors = penalty_processors(tokenizer, batch["input_ids"])
output = model.generate(**batch, logits_processor=processors, num_beams=4, max_length=60)
print(*tokenizer.batch_decode(output, skip_special_tokens=True), sep="\n")
