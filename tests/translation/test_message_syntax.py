"""Placeholders, markup, addresses, accelerators and ICU syntax in plain strings survive translation."""

import re
import time

import fake_engines
import pytest
from fake_engines import create_translator
from hypothesis import given, settings
from hypothesis import strategies as st

from thyda import ThydaError
from thyda.text.codec import Direction
from thyda.text.markup import InlineRole, serialize_block
from thyda.translation.message_parser import Selection, parse_message
from thyda.translation.messages import expand_message
from thyda.translation.protected_spans import find_protected_spans

SEEDED = settings(max_examples=150, deadline=None, derandomize=True, database=None)
ATOMS = [
    *("%zu", "%-8.3Lf", "%'d", "%*.*s", "%2$*1$d", "%(user id)s", "%+v", "%[1]q", "%#@items@", "%<PRIu64>"),
    *("% d", "%p", "%d/%m/%y", "%-I:%M%p", "%Ey", "%:z", "%L3", "%12", "%Ln", "%1!s!", "%{count}", "%TEMP%"),
    *(
        "{0:>{width}}",
        "{n, number, integer}",
        "{ $user }",
        "{{{raw}}}",
        "${a + b}",
        "#{user.name}",
        "$t(key)",
    ),
    *(
        "<%- total %>",
        "<?php echo $a; ?>",
        "{% if a % 2 %}",
        "{# remark #}",
        "[% title %]",
        "<!-- remark -->",
    ),
    *(":seconds", ":min/:max", ":tada:", ":+1:", ":py:func:`len`", "``a ` b``", "`Python`_", "|version|"),
    *("<code>git pull</code>", '<i translate="no">Red Fox</i>', "[code]let it[/code]", "[img]a b[/img]"),
    *("harbour.dk", "ferry.co.nz/times?day=2", "example.museum", "vg.no", "example.org:8080/a", "REPORT.PDF"),
    *("song.flac", "main.c", "backup.tar.zst", ".gitignore", "*.log", "lib/parser", "app/views/home"),
    *("pkg/net/dial.go", "../notes", "~/.ssh", "/etc", r"E:\Old Photos\summer trip\a.jpeg", r"\\nas\share\a"),
    *(r"C:\Program Files (x86)", r"%APPDATA%\Tool", r"data\notes.txt", r"HKLM\Software\Vendor"),
]
PROSE = [
    "About 40% of them, 7 % of us and a 5%-share said so.",
    "He and/or she drove 90 km/h, 24/7, as he/she/they wished on 12/03/2031.",
    "Hann á t.d. 5 m.kr., 3 ma.kr. o.s.frv., þ.e.a.s. um 2 millj.kr. frá 17.júní.",
    "Note: at 10:30:15 p.m. the U.S. side won 3:1, i.e. easily...and left.",
    "[T]he mayor [sic] said [i]t was f***ing great* and 2 * 3 * 4 is 24.",
    "AT&T and R&D cost $5 & more, a < b.",
]


def uppercase_text(text, options):
    return text.upper()


def translate_text(text, respond=fake_engines.add_suffixes):
    return create_translator(respond, True).translate(text, "en")


def rebuild_uppercase(text, target="is"):
    message = expand_message([text], Direction("en", target))
    blocks = [[run.upper() if isinstance(run, str) else run for run in block] for block in message.blocks]
    return serialize_block(message.rebuild(blocks))


@pytest.mark.parametrize("atom", ATOMS)
def test_atom_is_one_protected_span(atom):
    for text in (f"Try {atom} first", f"Then try {atom}.", f"{atom}, she said"):
        assert [text[start:end] for start, end, _ in find_protected_spans(text)] == [atom]


@pytest.mark.parametrize("text", PROSE)
def test_prose_is_not_protected(text):
    assert find_protected_spans(text) == []
    assert expand_message([text], Direction("en", "is")) is None


@pytest.mark.parametrize(
    "template",
    [
        *("**{}**", "*{}*", "~~{}~~", "[u]{}[/u]", "[color=red]{}[/color]", "<0>{}</0>"),
        *('<a title="a > b">{}</a>', "[{}](help/intro)", ":ref:`{} <intro>`", "`{} <https://example.org>`_"),
    ],
)
def test_text_inside_markup_is_translated(template):
    assert translate_text(f"Read {template.format('our terms')} soon") == (
        f"Readur {template.format('ourur termsur')} soonur"
    )


def test_conversions_inside_tags_and_urls_keep_their_order():
    text = 'Ask <a href="%s">the owner</a> of https://example.org/%d about %f and the rest'
    for respond in (fake_engines.scramble_words, lambda text, _: " ".join(text.split()[::-1])):
        assert re.findall("%.", translate_text(text, respond)) == ["%s", "%d", "%f"]


@pytest.mark.parametrize(
    ("label", "model_input", "model_output", "expected"),
    [
        ("&Print", "Print", "Prenta", "&Prenta"),
        ("E&xit", "Exit", "Hætta", "&Hætta"),
        ("Find &Next...", "Find Next...", "Finna næsta...", "Finna &næsta..."),
        ("_Undo", "Undo", "Afturkalla", "Aft_urkalla"),
        ("&Add", "Add", "Ýta &", "Ýt&a "),
    ],
)
def test_accelerator_marks_one_letter_of_the_translation(label, model_input, model_output, expected):
    message = expand_message([label], Direction("en", "is"))
    assert message.blocks == [[model_input]]
    assert message.rebuild([[model_output]]) == [expected]


def test_accelerator_avoids_placeholders():
    assert translate_text("&Send %s", lambda text, _: text.replace("Send", "Opna")) == "&Opna %s"


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (
            "Hi {g, select, a {x {n, plural, offset:1 one {# b} other {# c}}} other {{who} d}}",
            "is",
            "HI {g, select, a {X {n, plural, offset:1 one {# B} other {# C}}} other {{who} D}}",
        ),
        (
            "{n, plural, one {# a} other {# b}}",
            "pl",
            "{n, plural, one {# A} few {# B} many {# B} other {# B}}",
        ),
        (
            "{n, plural, one {One day} other {# days}}",
            "is",
            "{n, plural, =1 {ONE DAY} one {# DAY} other {# DAYS}}",
        ),
        (
            "{n, plural, =1 {tomorrow} other {in # days}}",
            "is",
            "{n, plural, =1 {TOMORROW} one {IN # DAYS} other {IN # DAYS}}",
        ),
        ("day{n, plural, one {} other {s}}", "is", "{n, plural, one {DAY} other {DAYS}}"),
        ("{g, select, other {it''s '{a}' b}}", "is", "{g, select, other {IT''S '{a}' B}}"),
    ],
)
def test_icu_branches_are_translated_and_completed(source, target, expected):
    assert rebuild_uppercase(source, target) == expected


def test_model_cannot_add_icu_syntax():
    message = expand_message(["{n, plural, one {# a} other {# b}}"], Direction("en", "is"))
    blocks = [message.blocks[0], *(["}{#'", block[0], " x'"] for block in message.blocks[1:])]
    assert message.rebuild(blocks) == ["{n, plural, one {''# x''} other {''# x''}}"]


def test_deeply_nested_icu_message_is_rejected():
    with pytest.raises(ThydaError, match="nests over 20"):
        parse_message(["{a, select, other {" * 500])


def get_selectors(message):
    return [
        [(branch.selector, get_selectors(branch.message)) for branch in part.branches]
        for part in message.parts
        if isinstance(part, Selection)
    ]


ICU_TEXT = st.lists(
    st.sampled_from(["red boat ", "it's ", "'' ", "'{' ", "{name} ", "Go. "]), max_size=3
).map("".join)
ICU_MESSAGES = st.recursive(
    ICU_TEXT,
    lambda inner: st.builds(
        "{}{{n, plural, one {{# {}}} other {{# {}}}}} {}".format, ICU_TEXT, inner, inner, ICU_TEXT
    ),
    max_leaves=4,
).filter(lambda text: "plural" in text)


@pytest.mark.parametrize(
    "respond", [fake_engines.scramble_words, fake_engines.drop_non_words, uppercase_text]
)
def test_icu_structure_survives_any_model_output(respond):
    translator = create_translator(respond, True)

    @settings(SEEDED, max_examples=25)
    @given(ICU_MESSAGES)
    def check_message(text):
        translation = translator.translate(text, "en")
        assert get_selectors(parse_message([translation])) == get_selectors(parse_message([text]))
        assert [translation.count(code) for code in ("#", "{name}")] == [
            text.count("#"),
            text.count("{name}"),
        ]

    check_message()


FRAGMENTS = [
    "<b>",
    "</b>",
    "<code>",
    "</code>",
    "[i]",
    "[/i]",
    "*",
    "**",
    "`",
    " <a>`_",
    "[",
    "](a)",
    "%s",
    "a",
    " ",
]


@SEEDED
@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join))
def test_protected_spans_are_ordered_and_nested(text):
    depth = offset = 0
    for start, end, role in find_protected_spans(text):
        depth += (role is InlineRole.OPEN) - (role is InlineRole.CLOSE)
        assert offset <= start < end
        assert depth >= 0
        offset = end
    assert depth == 0


@pytest.mark.parametrize("unit", ["<a ", "<b>", "a.", "a/", "a\\", "*a ", "[a", "%", ":a", "{a,"])
def test_repeated_syntax_takes_linear_time(unit):
    start = time.process_time()
    find_protected_spans(unit * 20_000 + "/")
    assert time.process_time() - start < 2
