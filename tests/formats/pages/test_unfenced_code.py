"""A paragraph's lines are joined for the model, but not those that are code."""

from hf_penalty_beam.formats.registry import parse


def test_code_without_a_fence_is_no_part_of_a_message():
    page = (
        "Here is the loop:\nfor item in items:\n    print(item * 2)\nIt is short.\n\n"
        'def double(x):\n    return 2 * x\n\n- Run it:\n  pip install demo\n\n{\n  "a": "the file"\n}\n'
    )
    messages = parse(page, "markdown").messages()
    prose = [part.strip() for one in messages for part in one.parts() if isinstance(part, str)]
    assert prose == ["Here is the loop:", "It is short.", "Run it:"]


def test_what_may_be_code_is_kept_and_reported():
    document = parse("Read this.\n\nname: John\nage: 30\ncity: Paris\n", "markdown")
    assert [message.text for message in document.messages()] == ["Read this."]
    assert [each.place for each in document.skipped()] == ["line 3"]
