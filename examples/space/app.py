"""Plain search beside penalised search, with the faults marked."""

import argparse
import html

import gradio as gr

from hf_penalty_beam import Glossary, PenaltyBeamError, Translator
from hf_penalty_beam.formats.corpus.terms import TermEntry
from hf_penalty_beam.formats.reasons import reasons
from hf_penalty_beam.training.report.changes import mark_translations
from hf_penalty_beam.training.report.compare import with_punctuation_repair

LIMIT = 1000
COLOURS = {"repeated": "red", "passed over": "yellow"}
EXAMPLES = [
    "Is it ready? No, not yet. Please wait a minute.",
    "I love this library 😀 and I use it every day.",
]


def read_glossary(text: str) -> Glossary:
    entries = []
    for number, line in enumerate(text.splitlines(), 1):
        term, _, rendering = map(str.strip, line.partition("="))
        if line.strip() and not (term and rendering and len(text) <= LIMIT):
            message = f"Write glossary line {number} as: term = translation ({LIMIT:,} characters in all)."
            raise gr.Error(message, print_exception=False)
        entries += [TermEntry(term, (rendering,), f"line {number}")] * bool(term)
    try:
        return Glossary(entries)
    except PenaltyBeamError as error:  # The page shows an error as HTML.
        raise gr.Error(html.escape(str(error)), print_exception=False) from error


def build(translator: Translator) -> gr.Blocks:
    def translate(text: str, terms: str) -> list[object]:
        if not text or len(text) > LIMIT:
            raise gr.Error(f"Enter from 1 to {LIMIT:,} characters.", print_exception=False)
        glossary, shown = read_glossary(terms or ""), list[object]()
        for system, own in ((translator.variant(plain=True), None), (translator, glossary)):
            (result,) = system.stream(text, glossary=own)
            (reading,) = mark_translations(
                system, [text], with_punctuation_repair(system, [result.text])
            )
            shown += [
                [(run, "repeated" if faulty else None) for run, faulty in reading.output],
                [(run, "passed over" if faulty else None) for run, faulty in reading.source],
                reasons(result.flags) or "Nothing looks wrong.",
            ]
        return shown

    with gr.Blocks(title="Plain beside penalised", analytics_enabled=False) as app:
        gr.Markdown("# Plain beside penalised")
        source = gr.Textbox(label="Text", lines=3, info=f"Up to {LIMIT:,} characters.")
        terms = gr.Textbox(label="Glossary", lines=2, info="One on a line, as: term = translation")
        button, outputs = gr.Button("Translate", variant="primary"), []
        with gr.Row():
            for name, title in (("plain", "Stock generate"), ("ours", "Penalised search")):
                with gr.Column():
                    outputs += [
                        gr.HighlightedText(label=title, color_map=COLOURS, elem_id=name),
                        gr.HighlightedText(
                            label="The source, as it was read",
                            color_map=COLOURS,
                            elem_id=f"{name}-source",
                        ),
                        gr.Textbox(label="To check"),
                    ]
        gr.Examples(EXAMPLES, source)
        button.click(translate, [source, terms], outputs)
    return app.queue(max_size=16)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="Helsinki-NLP/opus-mt-en-zh")
    parser.add_argument("--to")
    options = parser.parse_args()
    app = build(Translator.from_pretrained(options.model, target_lang=options.to))
    app.launch(share=False, max_file_size=1)
