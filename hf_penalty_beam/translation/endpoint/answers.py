"""Find the translation in what a chat model wrote, without its thinking, remarks and wrapping."""

from itertools import dropwhile, takewhile

import regex

from ...text.checks.wording import is_other_language

THINKING = regex.compile(
    r"(?is)^.*(?:</|\[/)(?:think(?:ing)?|thought|reasoning)[>\]]"
    r"|^\s*+[<\[](?:think(?:ing)?|thought|reasoning)[>\]].*"
)
_FENCED = regex.compile(r"(?s)(?P<fence>```|~~~)(?:[\w-]*+ *\r?\n)?(?P<text>.*?)(?P=fence)")
_MENTION = regex.compile(r"(?i)translat|tradu[cizç]|übersetz|перевод|翻[译譯訳]|[译譯]文|번역")
_GREETING = regex.compile(
    r"(?i)(?:sure|certainly|of course|okay|here is|here['’]s)\b|好的|当然|以下是"
)
_NOTE = regex.compile(r"(?i)[(（]|-{3}|\W*+(?:notes?|explanation|hinweis|注意?|说明|解释)\W*[:：]")
_FINAL_COLON = regex.compile(r"[:：]\W*+$")
_LABEL = regex.compile(r"(?P<label>[^:：]{0,100}+)[:：](?:\*\*)?\s*+(?=\S)")
_WRAPPED = regex.compile(
    r"""(?|"([^"]++)"|“([^“”]++)”|„([^„“]++)“|«([^«»]++)»|「([^「」]++)」|`([^`]++)`"""
    r"|\*\*([^*]++)\*\*|<\w++>([^<>]++)</\w++>)"
)
_REFUSAL = regex.compile(
    r"(?i)\bI\b[^.]{0,40}?(?:can['’]?t|cannot|unable to|not able to|won['’]t|will not) "
    r"(?:translate|assist|comply|fulfil|provide|help (?:you )?with)|抱歉.{0,12}我(?:无法|不能)"
)
_INABILITY = regex.compile(
    r"(?i)n['’]t\b|\b(?:cannot|not|unable|sorry|nicht|pas|no|não|non|niet|не)\b|[无不没]|ない|ません"
)


def is_refusal(source: str, text: str, target_lang: str | None) -> bool:
    """Whether `text` says that the model will not do it, and cannot be what the source says."""
    return bool(_REFUSAL.search(text[:200])) and (
        not _INABILITY.search(source) or is_other_language(source, text, target_lang)
    )


def translation_lines(answer: str, source: str, target_lang: str | None, name: str) -> list[str]:
    """The lines of `answer` that translate `source`, which is one line. `name` is the language's."""

    def is_new(pattern: regex.Pattern[str], text: str) -> bool:
        return bool(pattern.search(text)) and not pattern.search(source)

    def is_remark(line: str) -> bool:
        return is_new(_MENTION, line) or is_other_language(source, line, target_lang)

    def is_preamble(line: str) -> bool:
        return is_new(_FINAL_COLON, line) or bool(_GREETING.match(line)) or is_remark(line)

    def bare(line: str) -> str:
        found = _LABEL.match(line)
        if found and line.count(":") + line.count("：") > source.count(":") + source.count("："):
            label = found["label"].strip("*# ")
            if label in ("", name) or is_new(_MENTION, label) or _GREETING.match(label):
                line = line[found.end() :]
        wrapped = _WRAPPED.fullmatch(line)
        return wrapped[1].strip() if wrapped and source[:1].isalnum() else line

    if is_new(THINKING, answer):
        answer = THINKING.sub("", answer)
    if is_new(_FENCED, answer):
        answer = _FENCED.search(answer)["text"]
    lines = [bare(line.strip()) for line in answer.splitlines() if line.strip()]
    if len(lines) <= 1:
        return [one for one in lines if not (is_new(_FINAL_COLON, one) and is_new(_MENTION, one))]
    first, *rest = list(dropwhile(is_preamble, lines)) or lines[-1:]
    return [first, *takewhile(lambda line: not (_NOTE.match(line) or is_remark(line)), rest)]
