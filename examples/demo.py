"""Translate a few lines, with stock `generate` beside penalised search."""

from transformers.utils import logging

from hf_penalty_beam import PenaltyBeamError, Translator

LINES = [
    "Beep beep beep beep",
    "Is it ready? No, not yet. Please wait a minute.",
    "Terms of use of the use of terms",
    "I love this library 😀 and I use it every day.",
    "He is tired, she is tired, and I am tired.",
]

logging.disable_progress_bar()
logging.set_verbosity_error()
try:
    translator = Translator.from_pretrained("Helsinki-NLP/opus-mt-en-zh")
    print("Helsinki-NLP/opus-mt-en-zh, into Chinese.")
except PenaltyBeamError:
    print("The Hub did not supply opus-mt-en-zh, so this is google-t5/t5-small, into German.")
    translator = Translator.from_pretrained("google-t5/t5-small", target_lang="de")

plain = translator.variant(plain=True)
for line in LINES:
    print(f"\nsource     {line}")
    for name, system in (("plain", plain), ("penalised", translator)):
        (result,) = system.stream(line)
        flags = f"  [{', '.join(result.flags)}]" if result.flags else ""
        print(f"{name:11}{result.text[:90]}{'…' * (len(result.text) > 90)}{flags}")
