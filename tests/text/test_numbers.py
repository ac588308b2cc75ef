"""A number is kept if its value, sign and currency are."""

import pytest

from hf_penalty_beam.text.numbers import lost_numbers, spellings


@pytest.mark.parametrize(
    ("source", "output", "lost"),
    [
        ("Room 4422 costs 119 dollars", "4422 号房间要美元", 1),
        ("It costs 30 euros", "它要30", 1),
        ("It costs 30 euros", "它要30欧元", 0),
        ("Don&#39;t", "不要", 0),
        ("$1,249.90", "1.249,90 $", 0),
        ("$1,249.90", "1 249,9 Dollar", 0),
        ("$1,249.90", "1.249,90 €", 1),
        ("12.5 and 0.125", "12,5 und 0,125", 0),
        ("12.5", "125", 1),
        ("10⁶", "106", 1),
        ("1½", "11⁄2", 1),
        ("It was -8", "零下8度", 0),
        ("It was -8", "是-8度", 0),
        ("It was -8", "Es waren 8", 1),
        ("2-3 days", "2 bis 3 Tage", 0),
        ("7 and 7", "７", 1),
        ("5 million", "500万", 0),
        ("5 million", "5 Millionen", 0),
        ("5 million", "5万", 1),
        ("20,000", "2万", 0),
        ("at 9:30 or 3 p.m. or 10:00", "um 9.30, 15 oder 10 Uhr", 0),
        ("the 1st of 21", "第一", 1),
        ("Use X1 for 1", "用 X1", 1),
        ("Use X1", "用", 0),
    ],
)
def test_lost_numbers(source, output, lost):
    assert lost_numbers(source, output) == lost


@pytest.mark.parametrize("source", ["1,234.50", "3,400,118", "0.75", "2.5 billion", "7 p.m."])
def test_every_form_that_the_search_may_write_is_accepted(source):
    [(_, _, forms)] = spellings(source)
    assert [form for form in forms if lost_numbers(source, form)] == []
