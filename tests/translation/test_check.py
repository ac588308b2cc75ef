"""The route leaves a right hypothesis alone, and gives it the flags that `find_faults` does."""

import pytest
import toy

from hf_penalty_beam import find_faults


@pytest.mark.parametrize(
    ("source", "output", "flags", "searches"),
    [
        ("cat sees 7 miles.", "小猫看见 11 km。", (), 1),
        ("cat likes 1930s.", "小猫喜欢 30。", (), 1),
        ("cat sees 7 miles.", "小猫看见 8 km。", ("numbers",), 2),
    ],
)
def test_only_a_wrong_number_is_searched_again(translator, source, output, flags, searches):
    bound = []

    class Counted(toy.Dictation):
        def bind(self, batch):
            bound.append(batch)
            return super().bind(batch)

    scorer = Counted(translator.tokenizer, {source: output})
    (result,) = translator.stream([source], scorers=[scorer])
    assert (result.text, result.flags, len(bound)) == (output, flags, searches)
    assert find_faults([source], [output], source_lang="en", target_lang="zh") == [flags]


def test_a_number_after_the_last_stop_is_flagged(translator):
    scorer = toy.Dictation(translator.tokenizer, {"cat sees 7.": "小猫看见。7"})
    (result,) = translator.stream(["cat sees 7."], scorers=[scorer])
    assert (result.text, result.flags) == ("小猫看见。7", ("numbers",))
