# ruff: noqa: E501
"""The syntax of site generators comes back, and the prose inside it is translated."""

import json
import random
import tomllib

import pytest
import yaml
from rewriters import hostile, saying, translated, unchanged, upper

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.formats.pages.dialects import dialect_of
from hf_penalty_beam.formats.registry import format_of, parse

# Each is how a page comes back from a translator that writes capitals. `«»` marks its prose.
MARKDOWN = [
    # MkDocs
    '!!! note inline "«a *b*»"\n\n    «c»\n\n    ???+ tip\n        - «d»\n«e»\n',
    '=== "«two words»"\n\n    «a»\n\n        code\n\n=== ":material-cat: `b`"\n    ```\n    c\n    ```\n',
    '1. «a»\n\n    !!! note ""\n        «b»\n    «c»\n',
    "«one»\n«two»\n:   «a»\n\n    «b»\n\n:   !!! note\n\n        «c»\n",
    "«the» Ram «of it»\n\n*[Ram]: «random access»\n",
    "«press» ++ctrl+c++ «for» ==«a b»== «or» ^^«c»^^ «in» H~2~o «and» x^n^\n",
    '«a» :material-cat:{ .lg title="«b»" } **«c»**{.d} [«e»](f){: target="_blank" }\n{ .card }\n',
    "«a» {--«b»--}{++«c»++} {~~«d»~>«e»~~} {>>«f»<<}\n",
    "/// note | «a»\n    type: b\n«c»\n///\n\n::: d.e\n    options:\n      f: g\n",
    '«a»\n--8<-- "b.md"\n\n--8<--\nc d\n--8<--\n\n[TOC]\n',
    "[TOC]\n\n:   <!-- a --> «b» `c`\n\n|«d»|«e»|\n|-|-|\n|`f|g`|«h»|\n",
    "«see» [«the class»][a.b] «and» [a.b][]\n",
    '<div markdown>\n- «a *b*»\n</div>\n\n<figure markdown="span">\n    ![«c»](d)\n</figure>\n',
    # Docusaurus and VitePress
    'import {\n  a,\n} from "b"\nexport const c = () => (\n  <p>d</p>\n\n);\n\n«e» {f.g} «h» {/* i */}\n',
    '<Tabs a={{b: 1}} c={() => d > e}>\n  <Card value="f" title="«g»">\n    «h»\n    ```js\n    i\n    ```\n    - «j»\n    - «k»\n  </Card>\n</Tabs>\n',
    '<A\n  b={[\n    "}",\n\n  ]}\n/>\n\n«see» <Link to="c">«d»</Link>\n\n<CodeBlock>\ne\n</CodeBlock>\n',
    ":::tip[«a b»]{.c}\n«d»\n:::\n\n::::details «e *f*» {open}\n«g»\n::::\n\n::: code-group\n<<< @/h.js{2}\n:::\n",
    '<Box :title="a > b" @click="c()" #default="{ d }">\n«e»\n</Box>\n\n«f» <Badge type="tip" text="«g»" />\n',
    "> [!question]- «a»\n> «b»\n",
    # Hugo and Jekyll
    "{{< highlight py >}}\nfor a in b:\n\n- c\n{{< /highlight >}}\n«d»\n{% highlight rb %}\ne\n{% endhighlight %}\n",
    '{{< tab lang="py" >}}\na b\n{{< /tab >}}\n\n{{% note %}}\n«c»\n{{% /note %}}\n',
    '«a» [«b»]({{< ref "c d" >}}) {% raw %}{{ e }} f{% endraw %} {% include g.html %} «h»\n',
    '|«a»|«b»|\n|-|-|\n|{{ c | d }} «e»|«f»|\n\n[«g»][h]\n\n[h]: {{ site.url }}/i "«j»"\n',
    # MyST
    "```{note}\n«a *b*»\n```\n«c»\n~~~{warning} «d e»\n:class: f g\n\n- «h»\n~~~\n",
    ":::{figure} a b.png\n:align: center\n:alt: «c d»\n:nowrap:\n\n«e»\n:::\n",
    "```{figure} a.png\n---\nheight: 1px\nname: b c\n---\n«d»\n```\n",
    "::::{tab-set}\n:::{tab-item} «a b»\n:sync: c\n«d»\n```{code-cell} e\nf g\n```\n:::\n::::\n",
    "````{admonition} «a»\n```c\nd e\n```\n«f»\n````\n",
    ":::{mermaid}\na --> b\n\nc d\n:::\n\n:::{toctree}\n:caption: «e»\n\nf g <h>\n:::\n\n:::{i-j} k l\nm n\n:::\n«o»\n",
    "- «a»\n\n  ```{tip}\n  «b»\n- «c»\n\n> :::{math}\n> d e\n> :::\n> «f»\n",
    "```{list-table} «a»\n:header-rows: 1\n\n* - «b»\n  - «c»\n```\n\n```{versionadded} 1.2 a\n«d»\n```\n",
    '(a)=\n«b» {ref}`«c d» <e>`\n% f g\n\n+++ {"h": "i j"}\n\n:::{card} «k»\n«l»\n^^^\n«m»\n:::\n',
    "- {doc}`«a» <b/c>`\n- {ref}`d` {py:func}`e <f.g>` {py:func}`«h i» <j>` {command}`k l <m>`\n",
    "> «a» *{std:term}`«b» <c d>`* `` {ref}`e <f>` ``\n\n|«g»|\n|-|\n|{numref}`«h»<i>`|\n",
    "«a»\n\n% b c\n\n:::{eval-rst}\n.. d:: e f\n",
    # Quarto
    '::: {.callout-note title="«a b»" icon=false}\n«c»\n:::\n\n::: {#fig-d layout-ncol=2}\n«e»\n:::\n',
    '![«a»](b.png){#fig-c fig-alt="«d e»" fig-align="left"}\n\n```{r f, echo=FALSE}\ng h\n```\n\n```{=html}\n<p>i</p>\n```\n',
    "```{python}\n#| label: a\nb c\n```\n\n|«d»|\n|-|\n|«e»|\n\n: «f» `r g` {#tbl-h}\n",
    '```{r}\n#| fig-cap: "«a b»"\n#| fig-alt: [c]\nd e\n```\n\n\\newpage\n\n| «f»\n|   «g»\n',
    "(a)=\n:author: «b c»\n:param d: «e»\n",
    # Mathematics, notes and wikis
    "«a»\n$$\nb\n=\n- c\n$$\n«d» $5\\%$ \\(e \\cdot f\\) \\[ g^2 \\]\n\n\\begin{align}\nh &= i\n\\end{align}\n",
    "«a».^[«b»] «c» [@doe, p. 3] [[d e]] [[f|«g»]] ![[h i.png]]\n",
    # Front matter
    '---\ntitle: «a» # b\nslug: c\nhero:\n  text: &d "«e»"\n  actions: [{text: «f», link: g}]\nlabel: h\nsummary: no\ndescription: |\n  «i»\n  «j»\n---\n«k»\n',
    '+++\ntitle = "«a»"\ntags = ["b"]\n# title = "c"\n+++\n«d»\n',
    '{\n  "title": "«a»",\n  "slug": "b"\n}\n«c»\n',
]  # fmt: skip
MDX = ["    «a» {b}\n\n<details>\n<summary>«c» `d`</summary>\n«e»\n</details>\n"]
HTML = [
    '<html lang="en-GB"><p lang="en">«a» <i lang="la">b c</i> «d»<p lang=fr title="e">f<p lang="{{ g }}">«h»',
    "---\ntitle: «a»\nlayout: b\n---\n<p>«c»",
    '<a href="{{store url="a"}}" {% if b > 1 %}c{% endif %} title="«d» <%= e %>">«f»</a>',
    '<a href="<?php echo "a"; ?>" @if($b->c) d @endif>«e»</a><{{ f }} class=g>«h»</{{ f }}>',
    "@foreach ($a as $b)\n<li>«c» {!! $d !!} {{ e({f: 1}) }} @lang('g')</li>\n@endforeach",
    "<p>«a» \\(n \\log n\\) {% highlight js %}b{% endhighlight %} {# c #}",
]
PAGES = [
    *(("markdown", page) for page in MARKDOWN),
    *(("mdx", page) for page in MDX),
    *(("html", page) for page in HTML),
]


def source_of(page):
    return page.replace("«", "").replace("»", "")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(("format", "page"), PAGES)
def test_only_prose_changes(format, page, end):
    page = page.replace("\n", end)
    parts = page.replace("»", "«").split("«")
    expected = "".join(part.upper() if at % 2 else part for at, part in enumerate(parts))
    document = parse(source_of(page), format)
    assert translated(document, unchanged) == source_of(page)
    assert translated(document, upper) == expected


def test_any_translation_has_the_blocks_of_its_source():
    def outline(document):
        return [block.kind for block in document.blocks()]

    rng = random.Random(0)
    for format, page in PAGES:
        document = parse(source_of(page), format)
        for _ in range(4):
            write = hostile(rng)
            output = translated(document, lambda message, write=write: [*write(message), "字"])
            assert outline(parse(output, format)) == outline(document), output
            assert not [*document.skipped()], output


@pytest.mark.parametrize(
    ("source", "parts", "expected"),
    [
        ("a ==b== c", ["甲", 0, "乙", 1, "丙"], "甲 ==乙== 丙"),
        ("[TOC]\n\na ~~b~~ c", ["甲", 0, "乙", 1, "丙"], "[TOC]\n\n甲 ~~乙~~ 丙"),
        ("*[CPU]:\n\na CPU", ["甲", 0, "乙"], "*[CPU]:\n\n甲 CPU 乙"),
        ("a _b_{.c}", ["甲", 0, "乙", 1, "丙"], "甲*乙*{.c}丙"),
        ("[TOC]\n\na", ["$5到$9"], "[TOC]\n\n&#36;5到&#36;9"),
        ("import 'a'\n\nb", ["{甲} <乙"], "import 'a'\n\n\\{甲} &lt;乙"),
        (":::tip[a]", ["甲]"], ":::tip[甲\\]]"),
        ("{ref}`a\nb <c>`", ["*甲* `<乙>`"], "{ref}`*甲* ’＜乙＞’ <c>`"),
        ("a", ["!!! note"], "\\!!! note"),
        ("a", [": 甲"], "&#58; 甲"),
        ("a <Badge/> b", [0, "甲"], "&#32;<Badge/>甲"),
    ],
)
def test_a_translation_is_spelled_as_its_generator_needs(source, parts, expected):
    assert translated(parse(source, "markdown"), saying(*parts)) == expected


@pytest.mark.parametrize(
    ("format", "source", "messages"),
    [
        ("markdown", "Use {{< param a >}} now.", [["Use ", 0, " now."]]),
        ("markdown", "It is.^[A b.] Go.", [["It is.", 0, "Go."], ["A b."]]),
        ("markdown", "A (1) b.\n{ .annotate }", [["A ", 0, " b."]]),
        ("html", "<p><span>T</span>he mod<wbr>ule", [["The module"]]),
    ],
)
def test_the_model_gets_whole_sentences(format, source, messages):
    assert [[*message.parts()] for message in parse(source, format).messages()] == messages


def test_a_drop_cap_goes_to_the_new_first_letter():
    assert (
        translated(parse("<p><i>T</i>he end", "html"), saying("Das Ende")) == "<p><i>D</i>as Ende"
    )


def test_a_tab_of_one_word_is_a_name_unless_the_page_has_it_as_a_word():
    page = '=== "Linux"\n=== "pip"\n=== "Example"\n\n<Tab label="Go"/>\n\nan example of pip'
    document = parse(page, "markdown")
    expected = '=== "Linux"\n=== "pip"\n=== "EXAMPLE"\n\n<Tab label="Go"/>\n\nAN EXAMPLE OF PIP'
    assert translated(document, upper) == expected
    assert [each.place for each in document.skipped()] == ["line 1", "line 5"]


MKDOCS, VITEPRESS, DOCUSAURUS = "[TOC]\n", "[[toc]]\n", "import '@site/a'\n\n"


@pytest.mark.parametrize(
    ("sign", "headings", "expected"),
    [
        ("", "## A b", '## 甲<a id="a-b"></a>'),
        ("", "## It's", '## 甲<a id="its"></a><a id="it-s"></a>'),
        ("[`a`](#it-s)\n", "## It's", '## 甲<a id="it-s"></a>'),
        ("", '## A<a id="a"></a>', '## 甲<a id="a"></a>'),
        ("", "## A {#b}", "## 甲 {#b}"),
        ("---\na: b\n---\n", "## A\n## 2. B", '## 甲 {#a}\n## 甲<a id="_2-b"></a> {#2-b}'),
        ("---\nlayout: b\n---\n", "## A\n## 2. B", '## 甲 {#a}\n## 甲<a id="2-b"></a>'),
        ("---\nweight: 1\n---\n", "## 1. First step", "## 甲 {#1-first-step}"),
        ("+++\na = 1\n+++\n", "## Wide table {.wide}", "## 甲 {.wide #wide-table}"),
        ("```{r}\n```\n", "## 2. Use a.b, now {.c}", "## 甲 {.c #use-a.b-now}"),
        ("---\na: b\n---\n(c)=\n", "## A b", '## 甲<a id="a-b"></a>'),
        ("{{< a >}}\n", "## A & Été\n## A & Été", "## 甲 {#a--été}\n## 甲 {#a--été-1}"),
        (MKDOCS, "## A & Été\nA & Été\n---", "## 甲 { #a-ete }\n甲 { #a-ete_1 }\n---"),
        (MKDOCS, "## :material-cat: A { .b }", "## :material-cat: 甲 { .b #a }"),
        (MKDOCS, "## 乙\n## 丙", "## 甲 { #_1 }\n## 甲 { #_2 }"),
        (MKDOCS, "## a \\_\\_b\\_\\_", '## 甲<a id="a-__b__"></a>'),
        (VITEPRESS, "## 2. It's a.b ##", "## 甲 {#_2-it-s-a-b} ##"),
        (DOCUSAURUS, "# A\n## B c\n## D \\{#e}", "# 甲\n## 甲 \\{#b-c}\n## 甲 \\{#e}"),
        (DOCUSAURUS, "## A\n## B {/* #c */}", "## 甲 {/* #a */}\n## 甲 {/* #c */}"),
        ("import 'a'\n\n", "## B", "## 甲 {/* #b */}"),
    ],
)  # fmt: skip
def test_a_heading_keeps_its_old_anchor(sign, headings, expected):
    assert translated(parse(sign + headings, "markdown"), saying("甲")) == sign + expected


def test_an_anchor_counts_code_and_the_headings_that_do_not_change():
    page = MKDOCS + "## `a`\n## a\n## use `b.c()`"
    expected = MKDOCS + "## `a`\n## A { #a_1 }\n## USE `b.c()` { #use-bc }"
    assert translated(parse(page, "markdown"), upper) == expected


@pytest.mark.parametrize(
    "page",
    [
        "```js\nimport a from 'b'\n```",
        "~~~\n!!! note\n~~~",
        "Write `{/* a */}` or `<A b={c}>`.",
        "You can\nimport files from 'anywhere', and\nexport default settings.",
    ],
)
def test_code_and_prose_do_not_affect_the_dialect(page):
    assert dialect_of(page) == "plain"


def test_a_components_prop_is_translated_if_it_reads_as_a_sentence():
    kept = 'value="Two cats" groupId="Two cats" :a="Two cats" v-if="Two cats" b="two cats"'
    page = f'<Card blurb="Two cats" {kept} />'
    assert translated(parse(page, "markdown"), upper) == f'<Card blurb="TWO CATS" {kept} />'


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_only_text_in_the_source_language_is_translated(format):
    document = parse('<p lang="fr-CA">un</p><p lang="en">one</p>', format)
    document.set_languages("fr", "de")
    assert translated(document, upper) == '<p lang="fr-CA">UN</p><p lang="en">one</p>'


def test_a_grid_table_keeps_the_widths_of_its_cells():
    table = "+---+---+\n| a | b |\n+===+===+\n| c | d |\n+---+---+\n\n"
    assert translated(parse(table + "e", "markdown"), upper) == table + "E"


def test_mdx_is_known_by_its_suffix():
    assert format_of("a.mdx", None, None) == "mdx"


@pytest.mark.parametrize("text", ["a: b # c", "true", "'甲\" \\", "- a\nb", "12", "\x07"])
def test_any_title_loads_from_front_matter(text):
    def front(page, fence):
        return translated(parse(page, "markdown"), saying(text)).strip(fence)

    for old in ("a", "'a'", '"a"', ">-\n  a", "a\n  b"):
        loaded = yaml.safe_load(front(f"---\ntitle: {old}\nb: c\n---", "-"))
        assert loaded == {"title": text, "b": "c"}
    assert tomllib.loads(front("+++\ntitle = '''a'''\n+++", "+")) == {"title": text}
    assert json.loads(front('{\n"title": "a"\n}', "")) == {"title": text}


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ("---\nbanner: Big sale\n---", "`banner`"),
        ("---\ntitle: a: b\n---", "not valid YAML"),
        ('\n{{< figure caption="A cat" >}}', "argument"),
        ('\n<Card value="A cat" />', "argument"),
        ("\nexport const a = <p>A cat</p>", "program"),
        ('\n``` js title="A cat"\n```', "program"),
        ("\n    The cat sat on a mat.", "as code"),
        ("```{poem}\nThe cat sat on a mat.\n```", "as code"),
        (":::{poem}\nThe cat sat on a mat.\n:::", "as code"),
        ("\n+----+\n| a |\n+----+", "as code"),
        ("\n<p lang=fr>Le chat</p>", "another language"),
        ("\n<p translate=no>A cat</p>", "marked"),
    ],
)
def test_prose_that_stays_is_reported_with_its_place(page, reason):
    (skipped,) = parse(page, "markdown").skipped()
    assert skipped.place == "line 2"
    assert reason in skipped.reason


def test_nesting_has_a_limit():
    notes = "".join("    " * depth + "!!! note\n" for depth in range(101))
    for page in (notes, ": " * 5000 + "a", "---\na: " + "[" * 5000 + "\n---"):
        with pytest.raises(PenaltyBeamError, match="nests"):
            parse(page, "markdown")
