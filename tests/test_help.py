"""`help()` gives the meaning and the default of every public argument, in the form that TRL uses.

Arguments that are passed on may instead name the public class or function that describes them:

    source_lang, target_lang: As for `Translator`.
    **options: The keyword arguments of `Translator.stream`.
"""

import ast
import inspect
import re
import typing
from collections import Counter
from functools import cache
from pathlib import Path

import pydantic
import pytest

import hf_penalty_beam

ARGUMENT = re.compile(r"(?m)^    \**(\w+) \((`.*?)\):\s+\S")
REFERENCE = re.compile(r"(?m)^    \**(\w+(?:, \w+)*): (.*)")


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("hf_penalty_beam")


def is_method(thing):
    return inspect.isfunction(thing) or inspect.ismethod(thing)


@cache
def public_callables():
    """Each exported function and class, and each public method that is not an override."""
    found = {"metrics.load": (hf_penalty_beam.metrics.load, None)}
    for name in hf_penalty_beam.__all__:
        found[name] = (exported := getattr(hf_penalty_beam, name), None)
        if not inspect.isclass(exported):
            continue
        foreign = [base for base in exported.__mro__ if not is_ours(base)]
        for method_name, method in inspect.getmembers(exported, is_method):
            is_override = any(method_name in vars(base) for base in foreign)
            is_public = not method_name.startswith("_") or method_name == "__call__"
            if is_public and is_ours(method) and not is_override:
                found[f"{name}.{method_name}"] = method, exported
    return found


def parameters_of(thing):
    if inspect.isclass(thing):
        if issubclass(thing, pydantic.BaseModel):
            return list(inspect.signature(thing).parameters.values())
        if not is_ours(thing.__init__):
            return []
        thing = thing.__init__
    return [one for one in inspect.signature(thing).parameters.values() if one.name != "self"]


def arguments_section(thing):
    section = (inspect.getdoc(thing) or "").partition("Args:\n")[2]
    return re.sub(r"\n {8,}", " ", re.split(r"\n(?=\S)", section)[0])


def documented(thing):
    """For each name under `Args:`, what stands in its brackets."""
    return dict(ARGUMENT.findall(arguments_section(thing)))


def documented_elsewhere(thing, parameter):
    """What the docstrings that `parameter`'s line names describe. They may not refer onwards."""
    found = {}
    for names, text in REFERENCE.findall(arguments_section(thing)):
        if parameter in names.split(", "):
            for named in public_callables().keys() & re.findall(r"`([\w.]+)`", text):
                found |= documented(public_callables()[named][0])
    return found


def problems_of(thing, owner=None):
    problems = [] if inspect.getdoc(thing) else ["no docstring"]
    for parameter in parameters_of(thing):
        name, default, annotation = parameter.name, parameter.default, parameter.annotation
        known = documented_elsewhere(thing, name) | documented(thing)
        if (
            parameter.kind is parameter.VAR_KEYWORD
            and typing.get_origin(annotation) is typing.Unpack
        ):
            known |= documented(owner) if owner else {}
            keys = typing.get_args(annotation)[0].__annotations__
            problems += [f"{key} is not documented" for key in keys if key not in known]
        elif name == "options":
            problems.append("**options does not show its keys")
        elif name not in known:
            problems.append(f"{name} is not documented")
        elif default is not parameter.empty and "*optional*" not in known[name]:
            problems.append(f"{name} is not marked optional")
        elif isinstance(default, int | float | str):
            given = re.search(r"defaults to `(.*?)`", known[name])
            if not given or ast.literal_eval(given[1]) != default:
                problems.append(f"{name} defaults to {default!r}")
    return problems


@pytest.mark.parametrize("name", public_callables())
def test_every_public_parameter_is_documented(name):
    assert not problems_of(*public_callables()[name])


def test_a_missing_argument_and_a_wrong_default_are_noticed():
    def sample(text, beams=4, plain=False, prompt=None, **options):
        """Translate.

        Args:
            beams (`int`, *optional*, defaults to `5`): How many hypotheses.
            plain (`bool`, *optional*, defaults to `False`): Whether to protect
                nothing.
            prompt (`str`): The template.
        """

    assert problems_of(sample) == [
        "text is not documented",
        "beams defaults to 4",
        "prompt is not marked optional",
        "**options does not show its keys",
    ]


def test_a_reference_counts_only_for_what_the_named_docstring_describes():
    class Options(typing.TypedDict):
        glossary: str
        colour: str

    def sample(tokenizer, size, keep, model, beams=5, **options: typing.Unpack[Options]):
        """Translate.

        Args:
            tokenizer, size, beams: As for `Translator`.
            keep: As for `Translator.variant`, which itself only refers to another.
            model: As for `Stranger`.
            **options: The keyword arguments of
                `Translator`.
        """

    assert problems_of(sample) == [
        "size is not documented",
        "keep is not documented",
        "model is not documented",
        "beams defaults to 5",
        "colour is not documented",
    ]


def test_no_two_public_classes_share_a_name():
    files = Path(hf_penalty_beam.__file__).parent.rglob("*.py")
    nodes = [node for file in files for node in ast.parse(file.read_bytes()).body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1 and not name.startswith("_")]
