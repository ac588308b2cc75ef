"""Translate a file with a function in place of a model, to test what a format does with any text."""

from hf_penalty_beam.apps.files.job import FileJob
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.translation import Translation


def changed(message, change=str, flags=()):
    """`change` is applied to the prose between the codes."""
    parts = [
        change(part)
        if isinstance(part, str)
        else (message.text[slice(*message.codes[part][:2])], message.codes[part].kind)
        for part in message.parts()
    ]
    joined = Message.join(parts)
    return Translation(message.text, joined.text, None, flags, joined.codes)


def rewritten(source, output, change=str, languages=("en", "zh"), flags=(), **options):
    job = FileJob(source, output, **options)
    job.set_languages(*languages)
    job.write(changed(each, change, flags) for each in job.document.messages())
    return output.read_bytes()
