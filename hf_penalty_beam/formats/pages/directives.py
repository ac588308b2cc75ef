"""MyST's directives and roles, and Quarto's cells. One that is not known to hold prose is kept whole."""

import re

from ...text.html_elements import word_set

# The argument of these is a title, or the first words of the body.
TITLED = word_set(
    "admonition attention caution danger error hint important note seealso tip todo warning"
    " aside margin sidebar topic rubric table list-table dropdown toggle card grid-item-card"
    " tab tab-item exercise proof theorem lemma corollary definition example remark"
)
WITH_PROSE = TITLED | word_set(
    "figure figure-md epigraph highlights pull-quote blockquote container div only grid grid-item"
    " tab-set card-carousel solution versionadded versionchanged versionremoved deprecated"
)
OPENING = re.compile(
    r"(?P<fence>`{3,}+(?!.*`)|~{3,}+|:{3,}+) ?\{(?:prf:)?(?P<name>\w[\w:-]*+)\}"
    r"[ \t]*+(?P<title>.*\S)?[ \t]*+"
)
# A cross-reference with a title of its own, to a page, a place or a program's `object`.
ROLE_WITH_TITLE = re.compile(
    r"\{(?:[\w+-]++:)*(?:ref|doc|term|download|numref|any|pep|rfc"
    r"|(?P<object>mod|func|class|meth|attr|data|exc|obj))\}`(?P<title>[^`<]++)<[^<>`]++>`"
)
# An option, as `:name: value` or as Quarto's `#| name: value`. Readers see those with a `title`.
OPTION = re.compile(
    r"""(?: (?::(?:alt|caption) | \#\|[ ](?:fig|tbl|lst)-(?:alt|cap)):[ ]++
            (?P<title>"(?!")(?:[^"\\]|\\["\\bfnrt]|\\u00[\da-fA-F]{2})*+" | \w(?:.*\S)?(?<!:))
        | :[\w-]++:.* | :[ ].* | \#\|.* )\s*+""",
    re.X,
)
