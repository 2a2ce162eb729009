"""HTML is read as a browser reads it, and only its text changes. `^` marks each translated word."""

import codecs

import fake_engines
import pytest
import turbohtml
from hypothesis import given, settings
from hypothesis import strategies as st

from thyda import ThydaError
from thyda.documents.formats.html import HtmlDocument
from thyda.text.codec import Direction
from thyda.text.markup import extract_text

DIRECTION = Direction("en", "is")


def map_text(document, transform):
    return [[transform(run) if isinstance(run, str) else run for run in block] for block in document.blocks]


def add_suffixes(text):
    return fake_engines.add_suffixes(text, None)


def translate_page(source, transform=add_suffixes):
    document = HtmlDocument.from_text(source)
    return document.to_text(map_text(document, transform), DIRECTION)


@pytest.mark.parametrize(
    "template",
    [
        "<dl><dt translate=no>Brand name<dd>Meaning^</dl><p class=notranslate>Slogan<p>After^",
        "<tr><td translate=NO>Code name<td>Cell^<tr><td>Next^",
        "<table translate=no>Moved^<tr><td>Kept</table>",
        "<b translate=no><p>One</p><p>Two</b> three^",
        "<p translate=no>Outer <b translate>inner^ <i translate=no>deep</i></b> outer</p>",
        "<p>Call^ <code>run <span translate=yes>name^</span></code> twice^</p>",
        "<script translate=yes>let name</script><noscript><p>Enable^ it^</noscript>",
        "<textarea placeholder='Type^ here^'>Draft</textarea><pre title=1>raw text</pre>",
        "<p>See^ <svg><title/><text>Label</text></svg> there^</p>",
        "<template><li translate=no>Brand<li>Item^</template>",
        '<A HREF="?a=1&reg=2&para" @click=go  (keyUp)="b > 1" Title = \'Go^ back^\'>Back^</A>',
        '<img alt="Tom^ &amp; Ann^" alt="Second" src=a.png><input type=submit name=b value=Send>',
        "<?php echo \"<p>?> it's</p>\"; // don't ?>Text^<?= $row->name ?> more^",
        '<a <?php if ($a > 1) echo \'id="b"\' ?> title="Hello^ {{ user["name"] }}">Link^</a>',
        "<p>{% if count < 2 && open %}Yes^{% endif %} {{ total > limit }} <%= a->b %> {# some note #}",
        "<p>Before^<![if !IE]> old^<![endif]><![CDATA[ left > right ]]> after^</p><![ cut off",
        "<p>Sign^ &copy; &nbsp;2&gt;1&#x3C;3 &custom; & more^ &#123;&#123; name^ }}</p>",
        "<title>Less^ &lt; more^</title><p>One^</>two^\r\n three^\rfour^\n<a href='cut",
        "<?xml version='1.0'?><script src='a'/><p><span translate='no'/>Text^</p>",
        "<select><option value=1>One^<option :value=b>Two^<option translate=no>Three</select>",
    ],
)
def test_only_translatable_text_changes(template):
    assert translate_page(template.replace("^", "")) == template.replace("^", "ur")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "<html lang=en-GB><p lang='EN'>Yes<p lang=fr title=Oui>Non <b lang=en>no</b>",
            "<html lang=is><p lang='is'>Yesur<p lang=fr title=Oui>Non <b lang=is>nour</b>",
        ),
        ("<p lang=en>Say <i lang=fr>merci</i> now", "<p lang=is>Sayur <i lang=fr>merci</i> nowur"),
        ("<p lang=en translate=no>Brand", "<p lang=en translate=no>Brand"),
        ("<option>Big<a b='", '<option value="Big">Bigur<a b=\''),
        ("<img alt=Cat>", '<img alt="Catur">'),
        (
            '<option selected>\n Large\n 5" &amp; up <option>12',
            '<option selected value="Large 5&quot; &amp; up">\n Largeur\n 5" &amp; upur <option>12',
        ),
    ],
)
def test_attributes_follow_the_translation(source, expected):
    assert translate_page(source) == expected


def test_model_output_stays_text():
    output = translate_page("<p title='a'>b</p>", lambda _: "<i> \"þ\" 'x' &lt; {{y}}")
    assert output == (
        "<p title='&lt;i> \"þ\" &#39;x&#39; &amp;lt; &#123;{y}}'>&lt;i> \"þ\" 'x' &amp;lt; &#123;{y}}</p>"
    )


@pytest.mark.parametrize(
    ("prefix", "encoding", "expected"),
    [
        ("<meta charset=latin1>é", "cp1252", "þ€&#945;"),
        ("<meta http-equiv=Content-Type content='text/html; charset=ISO-8859-7'>", "iso8859-7", "&#254;€α"),
        ("<?xml version='1.0' encoding='ISO-8859-15'?>", "iso8859-15", "þ€&#945;"),
        ("<?xml version='1.0'?>", "utf-8", "þ€α"),
        ("<meta charset=utf-8>", "utf-8", "þ€α"),
        ("<!-- <meta charset=utf-8> -->", "ascii", "&#254;&#8364;&#945;"),
        ("é", "utf-8", "þ€α"),
        (codecs.BOM_UTF8.decode() + "<meta charset=latin1>", "utf-16-le", "þ€α"),
    ],
)
def test_character_references_are_written_only_outside_the_charset(prefix, encoding, expected):
    document = HtmlDocument.from_bytes(f"{prefix}<p>word".encode(encoding))
    output = document.to_bytes(map_text(document, lambda text: text.replace("word", "þ€α")), DIRECTION)
    assert output == f"{prefix}<p>{expected}".encode(encoding)


def test_charset_that_contradicts_the_bytes_is_refused():
    data = "<meta charset=latin1><p>þú".encode()
    with pytest.raises(ThydaError, match="its bytes are UTF-8"):
        HtmlDocument.from_bytes(data)
    assert HtmlDocument.from_bytes(data, "utf-8").blocks == [["þú"]]


def test_untranslated_text_is_counted_and_blocks_have_lines():
    document = HtmlDocument.from_text(
        "<html lang=en-US><style>p {}</style><p translate=no>Brand<p lang=da>Hej\n"
        "<p>\nRun <kbd>ls</kbd><script>go"
    )
    assert document.untranslated == {
        "marked as not translatable": 1,
        "marked as another language": 1,
        "in code": 1,
        "in an unclosed tag, comment or script": 1,
    }
    assert (document.source_language, document.block_lines) == ("en", [3])


def test_nesting_limit():
    assert translate_page("<b translate=no><i translate=yes>Deep " * 240).count("Deepur") == 240
    with pytest.raises(ThydaError, match="limit of 500 levels"):
        HtmlDocument.from_text("<div>" * 501)


@pytest.mark.parametrize("unit", ["<b ", "<!--", "<![CDATA[", "{{ '", "{% ", "<% ", "<?php '", "\t"])
def test_unclosed_constructs_are_parsed_in_linear_time(unit):
    """A quadratic scan of this input would take minutes."""
    document = HtmlDocument.from_text("<p>Start</p>" + unit * 50_000)
    assert extract_text(document.blocks[0]) == "Start"


FRAGMENTS = [
    *("<p>", "</p>", "<b>", "</b>", "<li>", "<table>", "<td>", "<col>", "<svg>", "</svg>", "<title>", "<aİ>"),
    *("<script>", "</script>", "<frameset>", "<i translate=no>", "<p translate=yes>", "<img alt=ab>", "<a "),
    *(
        "<!--",
        "-->",
        "<![",
        "</>",
        "<",
        ">",
        "&",
        "&amp;",
        "&copy",
        "\r",
        "\n",
        "\0",
        " ",
        "ab",
        "cd ef",
        "é",
    ),
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=16).map("".join))
def test_any_page_keeps_its_bytes_and_its_tree(source):
    assert translate_page(source, str) == source
    output = translate_page(source, str.upper)
    assert turbohtml.parse(output).html.lower() == turbohtml.parse(source).html.lower()
