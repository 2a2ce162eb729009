"""Markdown keeps its syntax, and only its text changes. `°` marks each translated word."""

from collections import Counter

import fake_engines
import pytest
import turbohtml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from thyda import ThydaError
from thyda.documents.formats.markdown import MarkdownDocument
from thyda.text.codec import Direction

DIRECTION = Direction("en", "is")
RENDERER = MarkdownIt().enable(["table", "strikethrough"])


def add_suffixes(text):
    return fake_engines.add_suffixes(text, None)


def translate_text(source, transform=add_suffixes):
    document = MarkdownDocument.from_text(source)
    blocks = [[transform(run) if isinstance(run, str) else run for run in block] for block in document.blocks]
    return document.to_text(blocks, DIRECTION)


def count_elements(markdown):
    tree = turbohtml.parse(RENDERER.render(markdown))
    names = (node.tag for node in tree.descendants if isinstance(node, turbohtml.Element))
    return Counter("s" if name == "del" else name for name in names if name not in ("span", "wbr"))


@pytest.mark.parametrize(
    "template",
    [
        r"Let° $x_{min} * y_{max}$ and° \(\alpha + beta\) and° $$speed$$ cost° $5 or° $6, see° `$HOME`",
        "Thus°\n$$\nspeed\n- drag\n$$\nholds°\n\n> $$\n> mass\n>\n> $$ (label)",
        "\\begin{align}\nforce\n\\end{align}",
        ":::tip[Good° idea°]\nBody°\n:::\n\n::: details Click° here°\n- Item°\n:::\n\n:::{note}\nText°\n:::",
        '???+ info inline "Title°"\n    First°\n\n\n    Second°\n\n        some code',
        '=== "Tab°"\n    Third°',
        "> [!tip]- Short° title°\n> Body° text°\n\n- [x] Done°\n- [ ] Open°",
        "Fact°[^long-name] here°\n\n[^long-name]: First°\n    line°\n\n    Second°\n\n        code",
        "Term°\n: Meaning°\n\n    More° text°",
        "Press° <kbd>Page *Down*</kbd> or° <abbr title='Long° form°'>this°</abbr> <!-- some note -->",
        "Mention° <title> and° List°<Item> freely°\n\nNext°",
        '<div translate="no">\n\nBrand *name*\n\n<p translate="yes">Inner°</p>\n\n</div>\n\nAfter°',
        '1. <table><tr><td>Cell°\n   text°<img\n   alt="Wet°\n   cat°"></table>',
        "> > <p>Deep°\n> > line°</p>",
        "[Link°]( <a b>  'Some title' ) `` a `` ![Cat°](a.png){width=5} <me@example.org> [[Wiki Page]]",
        "[Guide°]({{ site.url }}/guide) {% include note.html %}",
        "{% highlight sh %}\necho\n\nmore\n{% endhighlight %}",
        "Hard°\\\nbreak°   \r\n\tsoft°\rend° \\* &copy; &amp;",
        "Text°\n    * indented° marker°",
        "snake°_case° 2 * 3 [sic°]",
        "| One° | One° |\n|-|-|\n| `a\\|b` and° \\| | {{ name | upper }} here° |",
        "---\ntitle: Kept\n---\n## 1. Heading° {#own-id} ##\n[Go°](#own-id)",
        "---\nPlain° prose°\n\n---\n",
        "".join(f"{'  ' * depth}- Level°\n" for depth in range(30)),
    ],
)
def test_only_translatable_text_changes(template):
    assert translate_text(template.replace("°", "")) == template.replace("°", "ur")


def test_reference_links_keep_their_labels():
    output = translate_text("[Read Me] and [Read Me][]\n\n[read me]: /a")
    assert output == "[Readur Meur][Read Me] andur [Readur Meur][Read Me]\n\n[read me]: /a"


def test_linked_headings_keep_their_ids():
    links = "[1](#whats-new-in-v2) [2][b] <a href='#caf%C3%A9'>3</a>\n\n[b]: #usage-1\n"
    output = translate_text(f"# What's *new* in `v2`?\n# Usage\nUsage\n---\n# Café\n{links}")
    assert output == (
        '# <a id="whats-new-in-v2"></a>Whatur\'s *newur* inur `v2`?\n# Usageur\n'
        f'<a id="usage-1"></a>Usageur\n---\n# <a id="café"></a>Caféur\n{links}'
    )


@pytest.mark.parametrize(
    ("source", "replacements", "expected"),
    [
        ("a _b_ c", {"a ": "x", " c": "y"}, "<p>x<em>b</em>y</p>"),
        ("a **b** c", {"b": " x "}, "<p>a  <strong>x</strong>  c</p>"),
        ("a * b * c", {"a * b * c": "a *b* c"}, "<p>a *b* c</p>"),
        ("a [b](c)", {"a ": "x!"}, '<p>x!<a href="c">b</a></p>'),
        ("a\nb", {"a": "x  ", "b": "- y"}, "<p>x\n- y</p>"),
        ("a <hr> b", {"a ": ""}, "<p><wbr><hr> b</p>"),
        ("# a", {"a": "x #"}, "<h1>x #</h1>"),
        ("a < b", {"a < b": "<?x"}, "<p>&lt;?x</p>"),
        ("a", {"a": "<b> &amp; \\"}, "<p>&lt;b&gt; &amp;amp; \\</p>"),
    ],
)
def test_model_output_does_not_change_the_syntax(source, replacements, expected):
    output = translate_text(source, lambda text: replacements.get(text, text))
    assert RENDERER.render(output).strip() == expected


def test_untranslated_text_is_counted_and_blocks_have_lines():
    document = MarkdownDocument.from_text('---\na: b\n---\nSee `a`, $b$ and [c](d "e")\n\n    code\n\nEnd')
    assert document.untranslated == {
        "in front matter": 1,
        "in code": 2,
        "in formulas": 1,
        "in link titles": 1,
    }
    assert document.block_lines == [4, 8]


@pytest.mark.parametrize("source", ["> " * 65 + "a", "- " * 33 + "a", "![" * 400 + "a" + "](b)" * 400])
def test_nesting_limit(source):
    with pytest.raises(ThydaError, match="limit of 64 levels"):
        MarkdownDocument.from_text(source)


@pytest.mark.parametrize("unit", ["<b ", "$a ", "\\(", "{{ ", "{% "])
def test_unclosed_constructs_stay_text(unit):
    assert translate_text("Start " + unit * 3000 + "end").endswith("endur")


FRAGMENTS = [
    *(" *ab cd* ", " __ef__ ", "~~gh~~", " `ij` ", "[kl](u)", "![mn](u)", "<b>op</b>", "<img alt=qr>", "\\*"),
    *("&amp;", "*", "_", "[", "]", "!", "#", "|", "\n", "\n\n", "\r\n", "  \n", "\n> ", "\n- ", "\n# "),
    *(" ", " st uv ", " wx. ", "yz"),
]
SOURCES = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(SOURCES)
def test_any_text_keeps_its_bytes_and_its_rendering(source):
    assert translate_text(source, str) == source
    output = translate_text(source, str.upper)
    assert RENDERER.render(output).lower().replace('"', "") == RENDERER.render(source).lower().replace(
        '"', ""
    )


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(SOURCES)
def test_reordered_words_keep_the_elements(source):
    translator = fake_engines.create_translator(fake_engines.scramble_words, True)
    assert count_elements(translator.translate(source, "en", format="md")) == count_elements(source)
