"""The model card."""

from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import ModelCardData

from ..corpus import Pair
from ..languages import parse_language
from ..metrics import Scorer
from ..translation.translator import Translator
from ..tuning.compare import repaired

_BODY = """---
{metadata}
---

# A translation model with penalised search

Install the `hf-penalty-beam` package, then:

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

name = "THIS/REPOSITORY"
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForSeq2SeqLM.from_pretrained(name)
batch = tokenizer([{example!r}], return_tensors="pt")
output = model.generate(**batch, custom_generate=name, trust_remote_code=True{arguments})
print(tokenizer.batch_decode(output, skip_special_tokens=True))
```

`penalty-beam translate --model THIS/REPOSITORY` also splits sentences and protects code.

## Scores

{scores}
"""


def model_card(translator: Translator, test: Sequence[Pair] | None) -> str:
    prompting, origin = translator.prompting, translator.tokenizer.name_or_path
    languages = [parse_language(name) for name in translator.languages if name]
    metadata = ModelCardData(
        language=[language.code for language in languages if language] or None,
        library_name="transformers",
        pipeline_tag="translation",
        tags=["custom_generate", "hf-penalty-beam"],
        base_model=None if Path(origin).exists() else origin,
    )
    arguments = {
        "num_beams": translator.beams,
        "max_length": prompting.window,
        **prompting.generation,
    }
    return _BODY.format(
        metadata=metadata.to_yaml(),
        example=prompting.language_token + (prompting.prompt or "") + "Your text.",
        arguments="".join(f", {name}={value}" for name, value in arguments.items()),
        scores=_scores(translator, test)
        if test
        else "None were measured. Export with `--test FILE`.",
    )


def _scores(translator: Translator, test: Sequence[Pair]) -> str:
    scorer = Scorer([target for _, target in test], translator.languages[1])
    lines = ["| search | BLEU | chrF | length | loops | short lines |", "|---" * 6 + "|"]
    for name, system in (("stock", translator.variant(plain=True)), ("`penalty-beam`", translator)):
        s = scorer(repaired(system, system.translate([source for source, _ in test])))
        lines.append(
            f"| {name} | {s.bleu:.2f} | {s.chrf:.2f} | {s.length_ratio:.3f} "
            f"| {s.loops:.1%} | {s.short_lines:.1%} |"
        )
    method = f"On {len(test):,} lines with {translator.beams} beams."
    return "\n".join(
        [*lines, "", f"{method} BLEU `{s.bleu_signature}`, chrF `{s.chrf_signature}`."]
    )
