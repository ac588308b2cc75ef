"""Against the real `llama-server` on this machine. The benchmark measures what these only bound."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest
import toy
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

from hf_penalty_beam import PenaltyBeamError, Translator
from hf_penalty_beam.translation.endpoint.client import KEY_VARIABLE

pytestmark = pytest.mark.slow
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TAGGED = "Click <b>Save</b> to keep {count} files in `~/docs`."


@pytest.fixture
def serving(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples/benchmarks")
    from llama_cpp_server import convert, running

    @contextmanager
    def serving(name, *options):
        model, file = AutoModelForCausalLM.from_pretrained(name), tmp_path / "model.gguf"
        convert(model, AutoTokenizer.from_pretrained(name), file)
        with running(file, "--threads", 1, "--parallel", 4, "--ctx-size", 4096, *options) as url:
            yield url

    return serving


def has_its_codes(text):
    codes = ("<b>", "</b>", "{count}", "`~/docs`")
    return all(text.count(code) == 1 for code in codes) and text.index("<b>") < text.index("</b>")


def test_a_trained_model_translates_and_needs_its_key(serving, folder_of, monkeypatch):
    sources, targets = zip(*toy.pairs(30, seed=5), strict=True)
    with serving(folder_of("trained-lm"), "--api-key", "sesame") as url:
        translator = Translator.from_endpoint(url, "toy", source_lang="en", target_lang="zh")
        with pytest.raises(PenaltyBeamError, match="does not accept the key"):
            translator(sources)
        monkeypatch.setenv(KEY_VARIABLE, "sesame")
        assert sum(map(str.__eq__, translator(sources), targets)) >= 27
        assert has_its_codes(translator(TAGGED))


@pytest.mark.skipif("TESTBED_LM" not in os.environ, reason="TESTBED_LM names that model's folder")
def test_the_testbed_translates_a_page_with_its_terms(serving, cli, tmp_path):
    page, terms = tmp_path / "page.md", toy.write_tsv(tmp_path / "terms.tsv", [("list", "清单")])
    page.write_text(f"# Return a new list\n\n{TAGGED}\n")
    with serving(os.environ["TESTBED_LM"]) as url:
        options = "--endpoint", url, "-m", "testbed-lm", "--to", "zh", "--glossary", terms
        status, output, _ = cli("translate", page, *options)
    assert (
        status == 0 and output.startswith("# 返回") and "清单" in output and has_its_codes(output)
    )


def test_a_chat_model_matches_stock_generate_and_keeps_the_guarantees(serving):
    texts = ["Thank you very much.", "What is the capital of France?", TAGGED]
    with serving(SMOL) as url:
        translator = Translator.from_endpoint(url, SMOL, source_lang="en", target_lang="fr")
        thanks, question, tagged = translator.stream(texts)
        greedy = translator(texts[0], plain=True)
    chat = [{"role": "user", "content": f"Translate into French:\n{texts[0]}"}]
    (stock,) = pipeline("text-generation", SMOL, dtype="float32")(chat, do_sample=False)
    assert greedy == stock["generated_text"][-1]["content"].strip()
    assert "Paris" not in question.text or question.flags
    assert has_its_codes(tagged.text) and "\n" not in thanks.text + question.text + tagged.text
