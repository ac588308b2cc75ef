"""A number is kept if its value, sign and currency are."""

import pytest

from hf_penalty_beam.text.numbers import added_numbers, lost_numbers, spellings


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
    language = "de" if max(output) < "\u3000" else "zh"
    assert lost_numbers(source, output, "en", language) == lost


@pytest.mark.parametrize(
    ("source", "output", "is_right"),
    [
        ("de: 5 Millionen", "zh: 500万", True),
        ("zh: 500万人", "de: 5 Millionen Menschen", True),
        ("zh: 500万人", "en: five million people", True),
        ("zh: 3.5亿", "fr: 350 millions", True),
        ("ru: 5 миллионов", "ja: 500万", True),
        ("de: 2 Billionen", "en: 2 trillion", True),
        ("de: 2 Billionen", "en: 2 billion", False),
        ("en: 5 million", "de: 5", False),
        ("en: 5 to 10 million", "zh: 500万到1000万", True),
        ("zh: 三个文件", "en: 3 files", True),
        ("zh: 3月5日", "en: March 5", True),
        ("de: am 3.10.2018", "zh: 2018年10月3日", True),
        ("en: twelve files", "de: 12 Dateien", True),
        ("en: some files", "de: 12 Dateien", False),
        ("en: X1 requests left today", "zh: 今天还剩 X1 1 个请求", False),
        ("en: X1 requests an hour", "zh: 1 小时 X1 个请求", True),
        ("en: 12 feet long", "de: 12 Fuß lang", True),
        ("en: 12 feet long", "de: 12 Meter lang", False),
        ("en: 12 feet long", "de: 12 lang", False),
        ("en: It is 12 long", "de: Es ist 12 Meter lang", False),
        ("en: after 5 km", "de: nach 5 Kilometern", True),
        ("en: 50 miles", "zh: 50 公里", False),
        ("en: 5 kilograms", "zh: 5 公斤", True),
        ("en: 5 in all", "de: 5 insgesamt", True),
        ("en: 3 days", "de: 3 Stunden", False),
        ("en: aged 30", "de: 30 Jahre alt", True),
        ("en: $5 million", "fr: 5 millions de dollars", True),
        ("en: $5 million", "fr: 5 millions d’euros", False),
        ("en: at 9:30 PM", "de: um 21.30 Uhr", True),
        ("en: at 9:30 PM", "de: abends um 9.30 Uhr", True),
        ("en: at 9:30 PM", "de: um 9.30 Uhr", False),
        ("en: at 12 a.m.", "de: um 12.00 Uhr", False),
        ("en: at 12:30 a.m.", "de: um 00:30 Uhr", True),
        ("en: at 12 p.m.", "de: um 12 Uhr", True),
        ("en: 60 mph", "de: 60 km/h", False),
        ("en: 60 mph", "zh: 每小时60英里", True),
        ("zh: 下午3点", "de: um 15 Uhr", True),
        ("en: at 3 p.m.", "zh: 下午三点", True),
        ("en: at 3 p.m.", "zh: 上午三点", False),
        ("en: at 3 p.m.", "zh: 下午四点", False),
        ("en: at 15:30", "zh: 下午三点半", True),
        ("en: at 7.55am", "fr: à 07h55", True),
        ("en: at 7 p.m.", "fr: à 19 h 00", True),
        ("en: September 29, 2018", "fi: 29.9.2018", True),
        ("en: in the 1930s", "zh: 20 世纪 30 年代", True),
        ("en: in the 1930s", "zh: 20 世纪 40 年代", False),
        ("en: in the 1930s", "fr: dans les années 30", True),
        ("en: on 10 May 2010", "zh: 2010年5月", False),
        ("en: the 19th century", "fr: le XIXe siècle", True),
        ("en: the 19th century", "fr: le XVIIIe siècle", False),
        ("en: the 19th century", "fi: 1800-luku", True),
        ("en: 1950-53", "de: von 1950 bis 1953", True),
        ("en: in 2018", "th: ในปี 2561", True),
        ("en: a decade later", "fr: 10 ans plus tard", True),
        ("en: a decade later", "fr: 20 ans plus tard", False),
        # 50 miles are 80.5 km, 200 are 322 km, and 80 °F are 26.7 °C.
        ("en: 50 miles", "de: 80 km", True),
        ("en: 50 miles", "de: 70 km", False),
        ("en: 200 miles", "de: 300 km", True),
        ("en: 200 miles", "de: 301 km", False),
        ("en: 30 yards", "de: 30 Meter", False),
        ("en: 2 to 4 inches", "de: 5 bis 10 Zentimeter", True),
        ("en: 2 to 4 inches", "de: 2 bis 10 Zentimeter", False),
        ("en: 80 degrees", "de: 27 °C", True),
        ("en: 550 pounds", "de: 250 Kilo", True),
        ("en: 45 miles (72 km)", "de: 72 km", True),
        ("en: 120 feet, or 40 meters", "de: 120 Meter, oder 40 Meter", False),
        ("en: a mile", "de: 1,6 Kilometer", True),
        ("en: £125m", "ja: 1億2,500万ポンド", True),
        ("en: £125m", "ja: 1億2,600万ポンド", False),
        ("en: £11 million", "ko: 1100만 달러", False),
        ("en: £11 million", "fi: 11 miljoonan punnan", True),
        ("en: £11 million", "tr: 11 milyon sterlin", True),
        ("en: 20 million people", "ko: 2000만명", True),
        ("en: 20 million people", "hi: 20 मिलियन लोग", True),
        ("en: 5 million people", "sw: watu milioni 5", True),
        ("zh: 417.6万", "en: 4.176 million", True),
        ("en: 380,000", "bn: ৩,৮০,০০০", True),
        ("en: 380,000", "ar: ٣٨٠٬٠٠٠", True),
        ("en: 3.5", "zh: 三点五", True),
        ("en: in the 1930s", "pl: w latach trzydziestych", True),
        ("en: 1 to 2 inches", "es: entre 2,5 y 5 centímetros", True),
        ("en: 50 people", "de: fünfzehn Leute", False),
        ("en: in 2018", "he: ב-2018", True),
        ("en: at least 3", "fr: au moins 3", True),
        ("en: -5", "hu: mínusz 5", True),
        ("en: minus 5", "de: 5", False),
    ],
)
def test_numbers_and_units_between_languages(source, output, is_right):
    arguments = source[4:], output[4:], source[:2], output[:2]
    assert (lost_numbers(*arguments) + added_numbers(*arguments) == 0) == is_right


@pytest.mark.parametrize("source", ["1,234.50", "3,400,118", "0.75", "2.5 billion", "7 p.m."])
def test_every_form_that_the_search_may_write_is_accepted(source):
    [(_, _, forms)] = spellings(source)
    assert [form for form in forms if lost_numbers(source, form)] == []
