"""`compare` and its page."""

import json

import pytest
import sacrebleu
import toy

from hf_penalty_beam import Translator

PAIRS = toy.pairs(90, seed=8)


def test_compare(trained, cli, tmp_path):
    hostile = ("cat <script>alert(1)</script> dog.", "<img src=x onerror=alert(1)>")
    weak, pairs = trained / "checkpoint-70", [*PAIRS[:20], hostile]
    test, page, figures = (
        toy.write_tsv(tmp_path / "test.tsv", pairs),
        tmp_path / "a.html",
        tmp_path / "a.json",
    )
    status, out, _ = cli(
        "compare", test, "-m", weak, "-o", page, "--json", figures, "--beam-sizes", 1, 4
    )
    assert status == 0
    assert "published penalties" in out
    sources, references = zip(*pairs, strict=True)
    expected = sacrebleu.corpus_chrf(Translator.from_pretrained(weak)(sources), [references]).score
    ours = json.loads(figures.read_text())["systems"]["ours"]
    assert ours["chrf"] == pytest.approx(expected)
    assert 0 < ours["intervals"]["bleu"]["half_width"] < 50
    html = page.read_text("utf-8")
    assert html.count("<img") == 3
    assert "<script" not in html
    assert "&lt;img src=x" in html

    (tmp_path / "lines.txt").write_text("\n".join(sources))
    status, out, _ = cli("compare", tmp_path / "lines.txt", "-m", weak, "-o", page)
    assert "flagged looped" in out
    assert "<article>" in page.read_text("utf-8")
