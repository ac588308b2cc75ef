import evaluate
import pytest
import sacrebleu

from hf_penalty_beam import PenaltyBeamError, metrics, score

REFERENCES = ["打开文件并读取其中第一行。", "你好。", "关闭文件并打印全部的结果。", "哈" * 12]
OUTPUTS = ["打开文件。", "你好你好你好你好你好。", "关闭文件并打印结果。", "哈" * 12]


def test_scores_are_sacrebleus_and_rates_are_as_counted_by_hand():
    found = score(OUTPUTS, REFERENCES)
    assert found.bleu == sacrebleu.corpus_bleu(OUTPUTS, [REFERENCES], tokenize="zh").score
    assert found.chrf == sacrebleu.corpus_chrf(OUTPUTS, [REFERENCES]).score
    assert (found.loops, found.short_lines, found.length_ratio) == (1 / 4, 1 / 4, 38 / 41)
    assert "tok:zh" in found.bleu_signature
    assert "tok:13a" in score(["Es ist gut."], ["Es ist gut."]).bleu_signature


def test_they_are_evaluate_metrics():
    names = ["bleu", "chrf", "length_ratio", "loops", "short_lines"]
    combined = evaluate.combine([metrics.load(name) for name in names])
    found = combined.compute(predictions=OUTPUTS, references=[[text] for text in REFERENCES])
    assert found == vars(score(OUTPUTS, REFERENCES))


def test_unequal_lengths_are_refused():
    with pytest.raises(PenaltyBeamError, match="3 translations for 4"):
        score(OUTPUTS[:3], REFERENCES)
