"""What each HTML element means for translation, in a page and in a lone string alike.

An element that is in none of these sets is inline: its tags go around the translation of its words.
"""

from markdown_it.common.html_blocks import block_names


def word_set(spaced: str) -> frozenset[str]:
    return frozenset(spaced.split())


# Text on each side of these tags is translated separately. The last three are SVG's.
BLOCKS = frozenset(block_names) | word_set(
    "pre xmp listing plaintext center hgroup meta noscript template text desc foreignobject"
)
# The content of these is never translated. HTML's come first, then DITA's and DocBook's.
CODE = word_set(
    "code kbd samp tt var math codeph codeblock filepath cmdname apiname literal filename"
)
PREFORMATTED = word_set("pre script style textarea xmp listing plaintext")
# Elements without an end tag.
VOID = word_set(
    "area base basefont br col embed frame hr img input link meta param source track wbr"
)
# Elements that only change how their words look.
STYLES = word_set("b i u s em strong span font mark small big sub sup ins del")
# Objects within a sentence, whose own text is not part of the sentence.
EMBEDDED = word_set("svg select button video audio object canvas iframe rt")
