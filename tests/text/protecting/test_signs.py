"""The model gets prose, and every other sign comes back. `¦` parts the segments."""

import random

import pytest
from segmenting import segments, translate

from hf_penalty_beam.text.masking import PLACEHOLDER_NAME

CASES = [
    ("no files | one file | {count} files", "no files¦one file¦X1 files"),
    ("file|files", "file¦files"),
    ("one item |||| %{smart_count} items", "one item¦X1 items"),
    ("{0} No apples|]1,Inf[ %count% apples", "No apples¦X1 apples"),
    ("{0} file | {0} files", "X1 file¦X1 files"),
    ("The | operator joins two sets.", "The X1 operator joins two sets."),
    ("Images (*.png *.jpg);;All files (*)", "Images¦All files"),
    ("Log files (*.log)|*.log|All files|*.*", "Log files¦All files"),
    ("Settings > General", "Settings¦General"),
    ("Go to Settings → General now.", "Go to Settings X1 General now."),
    ("Hello [player], come in.", "Hello X1, come in."),
    ("It is <color=#0f0>high</color> or {b}low{/b}.", "It is high or low."),
    ("&lRestart&r the server.", "Restart X1 the server."),
    ("Open {$START_LINK}the file{$CLOSE_LINK} of {$PH}.", "Open the file of X1."),
    ("§cError: §7it is §lnot found.", "Error:¦it is X1 not found."),
    ("\\C[2]\\N[1] found \\V[12] keys.", "X1 found X2 keys."),
    ("Go to @:menu.settings, or see @sec-one.", "Go to X1, or see X2."),
    ("Write '{'name'}' or {'|'} here.", "Write X1 or X2 here."),
    ("It is $5\\%$ of $x_{i}^{2}$, or \\(a + b\\).", "It is X1 of X2, or X3."),
    ("It costs $5 and $6, or 7$.", "It costs X1 and X2, or X3."),
    ("So:\n\\begin{align}\nx &= left \\\\\n\\end{align}", "So:"),
    ("See \\ref{a} and \\emph{this text}.", "See X1 and this text."),
    ("It is cached.^[Only once.] Go on.", "It is cached.¦Only once.¦Go on."),
    ("See [[Error messages]] and [[Errors|the list]].", "See X1 and the list."),
    ("You have ^[%lld file](inflect: true) left", "You have X1 file left"),
    ("{{PLURAL:$1|One file|$1 files}}", "One file¦X1 files"),
    ("{0,choice,0#no files|1<{0} files}", "no files¦X1 files"),
    ("If a < b and c >= 5, stop.", "If X1 and X2, stop."),
    ("Call f(a, b=1) in C++, C# or a[i, j].", "Call X1 in X2, X3 or X4."),
    ("It must be ≤ 5 or ~6, see § 7.", "It must be X1 5 or X2, see X3 7."),
    ("Use ^this^ now", "Use X1 this X2 now"),
    ("Password*", "Password"),
    ("<< Back", "Back"),
    ("Next »", "Next"),
    ("Sent at %H:%M as YYYY-MM-DD", "Sent at X1 as X2"),
    ("MMM d, yyyy", ""),
    ("dddd, MMMM Do", ""),
    ("EEEE 'at' HH:mm", ""),
    ("YYYY-MM-DDTHH:mm:ssZ", ""),
    ("%Y-%m-%dT%H:%M", ""),
    ("N j, Y", ""),
    ("Do I", "Do I"),
]  # fmt: skip


@pytest.mark.parametrize(("line", "read"), CASES)
def test_the_model_reads_prose(line, read):
    assert "¦".join(one.text for one in segments(line)) == read
    assert translate(line).text == line


@pytest.mark.parametrize("split", ["\xad", "\u200b", "&shy;", "<wbr>"])
def test_a_soft_hyphen_splits_no_word(split):
    assert translate(f"The func{split}tion").text == "The function"


def test_a_separator_keeps_its_spaces_in_chinese():
    assert translate("a file | files", lambda _: "文件", target_lang="zh").text == "文件 | 文件"


def test_signs_of_an_unknown_syntax_are_restored():
    """From a model that writes words and names, and no sign at all."""
    signs = "#*+<=>@[\\]^{|}~§¶†•→©"
    for draw in map(random.Random, range(300)):
        line = "".join(draw.choices([*signs, *["Word", "word", " ", " "] * 5], k=12))
        written = translate(
            line, lambda text: " ".join(["a b c d", *PLACEHOLDER_NAME.findall(text)])
        ).text
        assert sorted(filter(signs.count, written)) == sorted(filter(signs.count, line)), line
