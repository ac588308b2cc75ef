"""Plain search beside penalised search, with the faults marked."""

import argparse

import gradio as gr

from hf_penalty_beam import Translator
from hf_penalty_beam.report.changes import readings
from hf_penalty_beam.report.compare import repaired

LIMIT = 1000
COLOURS = {"repeated": "red", "passed over": "yellow"}
EXAMPLES = [
    "Is it ready? No, not yet. Please wait a minute.",
    "I love this library 😀 and I use it every day.",
]


def build(translator: Translator) -> gr.Blocks:
    def translate(text: str) -> list[object]:
        if not text or len(text) > LIMIT:
            raise gr.Error(f"Enter from 1 to {LIMIT:,} characters.", print_exception=False)
        shown: list[object] = []
        for system in (translator.variant(plain=True), translator):
            (reading,) = readings(system, [text], repaired(system, system([text])))
            shown += [
                [(run, "repeated" if faulty else None) for run, faulty in reading.output],
                [(run, "passed over" if faulty else None) for run, faulty in reading.source],
                ", ".join(reading.flags) or "none",
            ]
        return shown

    with gr.Blocks(title="Plain beside penalised", analytics_enabled=False) as app:
        gr.Markdown("# Plain beside penalised")
        source = gr.Textbox(label="Text", lines=3, info=f"Up to {LIMIT:,} characters.")
        button, outputs = gr.Button("Translate", variant="primary"), []
        with gr.Row():
            for name, title in (("plain", "Stock generate"), ("ours", "Penalised search")):
                with gr.Column():
                    outputs += [
                        gr.HighlightedText(label=title, color_map=COLOURS, elem_id=name),
                        gr.HighlightedText(label="The source, as it was read", color_map=COLOURS),
                        gr.Textbox(label="Flags"),
                    ]
        gr.Examples(EXAMPLES, source)
        button.click(translate, source, outputs)
    return app.queue(max_size=16)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="Helsinki-NLP/opus-mt-en-zh")
    parser.add_argument("--to")
    options = parser.parse_args()
    app = build(Translator.from_pretrained(options.model, target_lang=options.to))
    app.launch(share=False, max_file_size=1)
