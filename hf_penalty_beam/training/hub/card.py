"""The model card."""

from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import ModelCardData
from pydantic import TypeAdapter, ValidationError
from transformers import PreTrainedModel

from ...text.pair import Pair
from ...translation.memory.stored import MEMORY_FILE_NAME
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.languages import parse_language
from ..metrics.scores import DEV_SCORES, Grader, Scores
from ..report.compare import with_punctuation_repair

_EXAMPLE_TEXT = "Your text."
_CARD_TEMPLATE = """---
{metadata}
---

# A translation model with penalised search

Install the `hf-penalty-beam` package, then:

```python
from transformers import AutoTokenizer, {kind}

name = "THIS/REPOSITORY"
tokenizer = AutoTokenizer.from_pretrained(name)
model = {kind}.from_pretrained(name)
batch = tokenizer([{example!r}], return_tensors="pt"{encoding})
output = model.generate(**batch, custom_generate=name, trust_remote_code=True{arguments})
print(tokenizer.batch_decode(output, skip_special_tokens=True))
```

`penalty-beam translate --model THIS/REPOSITORY` also splits sentences and protects code.{memory}

## Scores

{scores}
"""


def model_card(translator: Translator, model: PreTrainedModel, test: Sequence[Pair] | None) -> str:
    prompting, origin = translator.prompting, translator.tokenizer.name_or_path
    languages = [parse_language(name) for name in translator.languages if name]
    metadata = ModelCardData(
        language=[language.code for language in languages if language] or None,
        library_name="transformers",
        pipeline_tag="translation",
        tags=["custom_generate", "hf-penalty-beam"],
        base_model=None if Path(origin).exists() else origin,
    )
    arguments = {"num_beams": translator.beams, "max_length": prompting.window}
    arguments |= prompting.generation
    example = prompting.prefix + _EXAMPLE_TEXT + prompting.suffix
    # A chat template includes the special tokens, so the tokenizer must not add them again.
    encodes_alike = [prompting.tokenizer(example).input_ids] == prompting.encode([_EXAMPLE_TEXT])
    memory_note = f"\nIt also follows the translation memory in `{MEMORY_FILE_NAME}`."
    return _CARD_TEMPLATE.format(
        metadata=metadata.to_yaml(),
        kind=type(model).__name__,
        example=example,
        encoding="" if encodes_alike else ", add_special_tokens=False",
        arguments="".join(f", {name}={value}" for name, value in arguments.items()),
        memory=memory_note if any(translator.memory or ()) else "",
        scores=_scores_section(translator, test),
    )


def _scores_section(translator: Translator, test: Sequence[Pair] | None) -> str:
    recorded = Path(translator.tokenizer.name_or_path, DEV_SCORES)
    if test:
        sources, references = zip(*test, strict=True)
        grader = Grader(references, translator.languages[1])
        systems = {"stock": translator.variant(plain=True), "`penalty-beam`": translator}
        rows = {
            name: grader(with_punctuation_repair(system, system(sources)))
            for name, system in systems.items()
        }
        method = f"On {len(test):,} lines with {translator.beams} beams."
    elif recorded.is_file():
        try:
            rows = {"`penalty-beam`": TypeAdapter(Scores).validate_json(recorded.read_bytes())}
        except ValidationError as error:
            raise PenaltyBeamError(f"{recorded} is damaged. Remove it, or pass --test.") from error
        method = "On the dev set when training ended, with the default penalties and 4 beams."
    else:
        return "None were measured. Export with `--test FILE`."
    lines = ["| search | BLEU | chrF | length | loops | short lines |", "|---" * 6 + "|"]
    for name, scores in rows.items():
        lines.append(
            f"| {name} | {scores.bleu:.2f} | {scores.chrf:.2f} | {scores.length_ratio:.3f} "
            f"| {scores.loops:.1%} | {scores.short_lines:.1%} |"
        )
    signatures = f"BLEU `{scores.bleu_signature}`, chrF `{scores.chrf_signature}`."
    return "\n".join([*lines, "", f"{method} {signatures}"])
