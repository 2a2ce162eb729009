"""Cleaning, through its public functions. The sample text is model-written."""

import json
import os
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from thyda.cli import main
from thyda.corpus.cleaning.deduplication import KeySet
from thyda.corpus.cleaning.filters import FILTERS
from thyda.corpus.cleaning.normalizers import NORMALIZERS
from thyda.corpus.cleaning.report import RULE_DESCRIPTIONS
from thyda.corpus.cleaning.run import clean, kept_rows
from thyda.corpus.cleaning.settings import PAPER_PRESET, CleanSettings
from thyda.corpus.sources import Source
from thyda.errors import ThydaError

EN = "They said that the weather would be good."
IS = "Þeir sögðu að veðrið yrði gott."
OTHER_PAIR = ("The ship sails from the harbour tomorrow.", "Skipið siglir úr höfninni á morgun.")


def write_corpus(path, rows, languages=("en", "is")):
    path.write_text("".join(json.dumps(dict(zip(languages, row, strict=True))) + "\n" for row in rows))
    return Source.parse(path)


def read_rejected_rows(directory):
    return [json.loads(line) for line in (directory / "rejected.jsonl").read_bytes().splitlines()]


@pytest.fixture
def get_outcomes(tmp_path):
    """Return a function that cleans rows, and gives each row's kept text or rejection reason."""

    def clean_rows(rows, held_out=None, languages=("en", "is"), **settings):
        source = write_corpus(tmp_path / "in.jsonl", rows, languages)
        directory = tmp_path / "out"
        clean([source], languages, directory, CleanSettings.parse(settings), held_out or {})
        reasons = {row["line"]: row["reason"] for row in read_rejected_rows(directory)}
        kept = kept_rows(directory)
        return [reasons.get(line) or next(kept)[1:] for line in range(1, len(rows) + 1)]

    return clean_rows


@pytest.mark.parametrize(
    ("damaged", "repaired"),
    [
        (IS.encode().decode("latin-1"), IS),
        (IS.encode().decode("cp1252").encode().decode("latin-1"), IS),
        ("Şeir sögğu ağ veğriğ yrği gott.", IS),
        ("Erdoğan sagği ağ şıska veğriğ yrği gott.", "Erdoğan sagði að þýska veðrið yrði gott."),
        ("&THORN;eir s&ouml;g&eth;u að veðrið yrði gott.", IS),
        ("Þeir sö\xadgðu að veðrið yrði gott.", IS),
        ("Þeir sögðu\u200b  að\tveðrið\xa0yrði\ngott. ", IS),
        (f"\x1b[31m{IS}\x1b[0m", IS),
        ("Þeir sögðu að veð- rið yrði gott.", IS),
        ("Þeir sögðu að veð-\nrið yrði gott.", IS),
        ('Þeir sögðu að veðrið yrði ,,gott".', "Þeir sögðu að veðrið yrði „gott“."),
        ("Þeir sögðu að veðrið yrði ﬁnt.", "Þeir sögðu að veðrið yrði fint."),
    ],
)
def test_damage_is_repaired(get_outcomes, damaged, repaired):
    assert get_outcomes([(EN, damaged)]) == [(EN, repaired)]


def test_valid_pairs_are_unchanged(get_outcomes):
    good = [
        ("Imports and exports grew.", "Inn- og útflutningur jókst."),
        ("Neither imports nor exports grew.", "Hvorki inn- né útflutningur jókst."),
        ("The pre- to post-war years were hard.", "Árin frá því fyrir stríð voru erfið."),
        ("He said it- and it was well- known.", "Hann sagði það og það var vel þekkt."),
        ("Erdoğan met Yıldırım in İstanbul.", "Erdoğan hitti Yıldırım í İstanbul."),
        ("The president's speech was long.", "Ræða Erdoğans var löng."),
        ('He shouted "WE" and "YES".', "Hann hrópaði „VIÐ“ og „JÁ“."),
        ("SÃO PAULO is big.", "SÃO PAULO er stór."),
        ("It starts at 2:30 pm and costs 1,000.5.", "Það hefst kl. 14.30 og kostar 1.000,5."),
        ("The bus leaves at eight.", "Rútan fer klukkan átta."),
        ("dog", "hundur"),
        ("ice", "ísinn"),
        ("Bluetooth", "Bluetooth"),
        ("New York", "New York"),
        ("Wait...", "Bíddu..."),
        ("Delete %(count)s files from {0}?", "Eyða %(count)s skrám úr {0}?"),
        ('Open <a href="/a?b=c">it</a> &amp; wait', 'Opnaðu <a href="/a?b=c">það</a> &amp; bíddu'),
        ("turn off the lights in the kitchen", "slökktu ljósin í eldhúsinu"),
        ("A family: 👨‍👩‍👧 in 20 m²", "Fjölskylda: 👨‍👩‍👧 á 20 m²"),
    ]
    assert get_outcomes(good) == good


def test_invalid_pairs_are_rejected_with_their_reason(get_outcomes):
    bad = [
        ("empty", (EN, " ")),
        ("no_letters", ("12.", "12.")),
        ("length", ("word " * 300, "orð " * 300)),
        ("long_word", ("a" * 90, "á" * 90)),
        ("broken_characters", (EN, "Þeir sög\ufffdu að veðrið yrði gott.")),
        ("script", (EN, "Они сказали, что погода будет хорошей.")),
        ("letter_spacing", (EN, " ".join(IS))),
        ("dotted_leaders", ("Introduction ........ 3", "Inngangur ........ 3")),
        ("mark_inside_word", (EN, "?eir sög?u a? ve?ri? yr?i gott.")),
        ("untranslated", (EN, EN)),
        ("untranslated", ("Save file", "Save file")),
        ("lost_letters", (EN, "eir sögu a veri yri gott.")),
        ("wrong_language", (EN, "Sie sagten, dass das Wetter gut werden würde.")),
        ("wrong_language", (EN, OTHER_PAIR[0])),
        ("truncated", (EN, "Þeir sögðu að")),
        ("length_ratio", ("Yes.", "Þeir sögðu að veðrið yrði gott alla næstu viku.")),
        ("markup_mismatch", ("<b>Open</b>", "Opna")),
        ("numbers", ("It costs 1,000.5.", "Það kostar 1.000,6.")),
        ("numbers", ("It weighs 1,500 kg.", "Það vegur 1,500 kg.")),
    ]
    assert get_outcomes([pair for _, pair in bad]) == [reason for reason, _ in bad]


def test_duplicates_are_removed_across_corpora_and_every_row_is_counted(tmp_path):
    first = write_corpus(tmp_path / "a.jsonl", [(EN, IS), ("Part AB-12 broke.", "Hluti AB-12 bilaði.")])
    second = tmp_path / "b.tsv"
    rows = [
        f"{EN}\t{IS} ",
        "part CD-907 broke",
        "part CD-907 broke\thluti CD-907 bilaði",
        "\t".join(OTHER_PAIR),
    ]
    second.write_text("\n".join(rows), encoding="utf-8")
    report = clean([first, Source.parse(second)], ["en", "is"], tmp_path / "out", CleanSettings())
    assert [row[0] for row in kept_rows(tmp_path / "out")] == ["a", "a", "b"]
    rejected = read_rejected_rows(tmp_path / "out")
    assert [(row["line"], row["reason"]) for row in rejected] == [
        (1, "duplicate"),
        (2, "unreadable"),
        (3, "near_duplicate"),
    ]
    assert rejected[0]["is"] == f"{IS} "
    saved = json.loads((tmp_path / "out" / "report.json").read_bytes())
    assert [(corpus["name"], corpus["rows"], corpus["kept"]) for corpus in saved["corpora"]] == [
        ("a", 2, 2),
        ("b", 4, 1),
    ]
    assert report.repaired == {"spaces": 1}


def test_rule_names_and_order_are_stable():
    assert " ".join(NORMALIZERS) == (
        "mojibake entities wrong_codepage soft_hyphens invisible ligatures spaces broken_words comma_quotes "
        "quotes dashes"
    )
    assert " ".join(FILTERS) == (
        "empty no_letters length long_word broken_characters whitelist script letter_spacing dotted_leaders "
        "mark_inside_word untranslated wrong_language lost_letters truncated length_ratio markup_mismatch "
        "case_mismatch symbol_mismatch numbers"
    )
    rule_names = set(CleanSettings.model_fields) - {"preset", "replace", "reject"}
    assert set(RULE_DESCRIPTIONS) == {*rule_names, "unreadable"}


def test_report_json_keys_are_stable(get_outcomes, tmp_path):
    get_outcomes([(EN, f"{IS} "), (EN, EN)])
    report = json.loads((tmp_path / "out" / "report.json").read_bytes())
    assert set(report) == {"format", "languages", "corpora", "settings", "notes"}
    assert report["corpora"] == [
        {
            "name": "in",
            "rows": 2,
            "kept": 1,
            "rejected": {"untranslated": {"rows": 1, "examples": [{"line": 2, "texts": [EN, EN]}]}},
            "repaired": {"spaces": {"rows": 1, "examples": [{"line": 1, "texts": [f"{IS} ", IS]}]}},
        }
    ]


def test_near_duplicate_of_a_rejected_row_is_kept(get_outcomes):
    good = ("It is 500 years old.", "Það er 500 ára gamalt.")
    assert get_outcomes([(good[0], "Það er 600 ára gamalt."), good]) == ["numbers", good]


def test_overlap_on_either_side_is_removed(get_outcomes):
    rows = [(EN, IS), OTHER_PAIR, ("dog", "hundur")]
    held_out = {
        "en": [f"{EN.lower()} Then it rained.", "..."],
        "is": ["Skipið siglir úr höfn\xadinni á morgun"],
    }
    assert get_outcomes(rows, held_out) == ["held_out", "held_out", rows[2]]


def test_monolingual_text_keeps_its_documents(tmp_path):
    (tmp_path / "text.is").write_text(f"{IS} {OTHER_PAIR[1]}\n\n{EN}\n{IS}\nÞað er kalt.\n", encoding="utf-8")
    report = clean([Source.parse(tmp_path / "text.is")], ["is"], tmp_path / "out", CleanSettings())
    assert list(kept_rows(tmp_path / "out")) == [
        ("text", "0", IS),
        ("text", "0", OTHER_PAIR[1]),
        ("text", "1", "Það er kalt."),
    ]
    assert report.rejected == {"wrong_language": 1, "duplicate": 1}


@pytest.mark.parametrize(
    ("code", "row"),
    [
        ("zh", ("They said that the weather would be good tomorrow.", "他们说明天天气会很好。")),
        (
            "zh",
            (
                "You have failed to sign in too many times. Reset your password to get your account back.",
                "您登入失敗的次數過多。請重設您的密碼，以重新取得帳號的存取權。",
            ),
        ),
        ("sq", ("It reads Advanced Audio Coding files.", "Lexon kartela Advanced Audio Coding.")),
        ("th", ("This address is already in use by someone.", "มีคนใช้ที่อยู่นี้แล้ว")),
    ],
)
def test_english_heuristics_do_not_apply_to_languages_without_a_profile(get_outcomes, code, row):
    assert get_outcomes([row], languages=("en", code)) == [row]


def test_a_third_language_is_found_without_a_profile(get_outcomes):
    rows = [
        (EN, "Eles disseram que o tempo estaria muito bom."),
        (EN, "Ata thanë se moti do të ishte i mirë."),
    ]
    assert get_outcomes(rows, languages=("en", "sq")) == ["wrong_language", rows[1]]


def test_rules_can_be_configured_disabled_and_added(get_outcomes):
    rows = [("dog", "hundur"), (EN, EN), OTHER_PAIR, ("Read the  news", "Lestu fréttirnar")]
    assert get_outcomes(
        rows,
        length={"min_words": 2},
        untranslated=False,
        wrong_language=False,
        reject=[{"name": "ships", "pattern": "(?i)^skip", "language": "Icelandic"}],
        replace=[{"name": "papers", "pattern": "the (news)", "by": "${1}papers"}],
    ) == ["length", (EN, EN), "ships", ("Read newspapers", "Lestu fréttirnar")]


def test_quotes_are_normalised_on_request(get_outcomes):
    assert get_outcomes([('Say "no"', 'Segðu "nei"')], quotes=True) == [("Say “no”", "Segðu „nei“")]


def test_the_paper_preset_has_the_papers_filters_and_no_others(get_outcomes):
    rows = [
        ("dog", "hundur"),
        ("It starts at 2:30 pm.", "Það hefst kl. 14:30."),
        ("It is in Zürich.", "Það er í Zürich."),
        ("THE SHIP SAILS TODAY", "Skipið siglir í dag"),
        ("He said: come here.", "Hann sagði komdu."),
        ("It is cold – very.", "Es ist sehr kalt – ja."),
    ]
    *reasons, kept = get_outcomes(rows, preset="paper")
    assert reasons == ["length", "numbers", "whitelist", "case_mismatch", "symbol_mismatch"]
    assert kept == ("It is cold - very.", "Es ist sehr kalt - ja.")
    paper = CleanSettings.parse({"preset": "paper", "length": {"min_words": 1}})
    dumped = paper.model_dump()
    assert {name for name, rule in dumped.items() if isinstance(rule, dict) and rule["enabled"]} == set(
        PAPER_PRESET
    )
    assert (paper.length.min_words, paper.length.max_characters) == (1, 500)
    assert CleanSettings.parse(dumped) == paper


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lenght": False}, "did you mean 'length'"),
        ({"length": 5}, "true, false or a table"),
        ({"length": {"min_words": 300}}, "min_words=300 exceeds max_words=250"),
        ({"reject": [{"name": "x", "pattern": "(?<=a)"}]}, "look-around"),
        ({"reject": [{"name": "numbers", "pattern": "a"}]}, "two rules are named"),
    ],
)
def test_invalid_settings_raise(settings, message):
    with pytest.raises(ThydaError, match=message):
        CleanSettings.parse(settings)


def make_corpus(count):
    """Return a synthetic corpus in which every tenth pair is misaligned, and its dictionary."""
    rng = random.Random(0)
    words = {"".join(rng.choices("abcdefgh", k=5)): "".join(rng.choices("klmnopqr", k=5)) for _ in range(120)}
    sentences = [rng.sample(list(words), 9) for _ in range(count)]
    targets = [
        rng.sample(list(words), 9) if index % 10 == 0 else sentence
        for index, sentence in enumerate(sentences)
    ]
    return [
        (" ".join(source), " ".join(map(words.get, target)))
        for source, target in zip(sentences, targets, strict=True)
    ], words


def assert_misaligned_pairs_rejected(results):
    rejected_indices = [index for index, result in enumerate(results) if result == "adequacy"]
    assert all(index % 10 == 0 for index in rejected_indices)
    assert len(rejected_indices) >= 0.9 * len(results) / 10


def test_ibm_model_rejects_misaligned_pairs(get_outcomes):
    assert_misaligned_pairs_rejected(get_outcomes(make_corpus(500)[0], languages=("xx", "yy")))


def test_adequacy_is_skipped_for_too_few_pairs(get_outcomes, tmp_path):
    rows = make_corpus(30)[0]
    assert get_outcomes(rows, languages=("xx", "yy")) == rows
    assert "Adequacy was not scored" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_reverse_direction_model_rejects_misaligned_pairs(get_outcomes, monkeypatch):
    rows, words = make_corpus(500)

    class Translator:
        directions = (SimpleNamespace(source="yy", target="xx"),)

        def __init__(self, directory):
            assert directory.name == "model"

        def resolve_direction(self, source, target):
            assert (source, target) == ("yy", "xx")

        def score_pairs(self, pairs, source, target):
            # Some targets are unlikely whatever their source, as with a real model.
            return [
                np.mean([words[word] in source_text for word in text.split()]) - ord(text[0])
                for source_text, text in pairs
            ]

    monkeypatch.setitem(sys.modules, "thyda.translation.translator", SimpleNamespace(Translator=Translator))
    assert_misaligned_pairs_rejected(get_outcomes(rows, languages=("xx", "yy"), adequacy={"model": "model"}))


def test_partial_output_of_a_killed_run_is_discarded(get_outcomes, tmp_path):
    for name in ("kept", "pending"):
        (tmp_path / "out" / name).mkdir(parents=True)
        (tmp_path / "out" / name / "00000007.parquet").write_bytes(b"half")
    with pytest.raises(ThydaError, match="cleaning did not finish"):
        list(kept_rows(tmp_path / "out"))
    assert get_outcomes([OTHER_PAIR]) == [OTHER_PAIR]
    assert len(list(kept_rows(tmp_path / "out"))) == 1


def test_results_do_not_depend_on_the_thread_count(tmp_path):
    rows = make_corpus(600)[0]
    paths = [
        str(write_corpus(tmp_path / f"{n}.jsonl", rows[n : n + 300], ("xx", "yy")).paths[0])
        for n in (0, 150, 300)
    ]
    code = (
        "import sys, pathlib; from thyda.corpus.cleaning.run import *;"
        "from thyda.files import compute_sha256;"
        "out = pathlib.Path(sys.argv[1]);"
        "clean([*map(Source.parse, sys.argv[2:])], ['xx', 'yy'], out, CleanSettings());"
        "print(compute_sha256(out))"
    )
    digests = [
        subprocess.check_output(
            [sys.executable, "-c", code, tmp_path / thread_count, *paths],
            env={**os.environ, "POLARS_MAX_THREADS": thread_count},
        )
        for thread_count in "14"
    ]
    assert digests[0] == digests[1]


@hypothesis_settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.lists(st.integers(0, 40), max_size=15), max_size=8))
def test_the_key_set_agrees_with_a_set(batches):
    keys = KeySet()
    seen = set()
    for batch in batches:
        assert keys.add(np.array(batch, np.uint64)).tolist() == [
            key in seen or bool(seen.add(key)) for key in batch
        ]


PIECES = st.lists(
    st.sampled_from([*'aáğŞð1.,-?"<>\t\n\xad\x00\x85 ', "Ã¾", "- ", ",,", "&#0;", "&#99999;", "orð"])
)


@hypothesis_settings(
    derandomize=True,
    max_examples=15,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.tuples(PIECES.map("".join), PIECES.map("".join)), min_size=10, max_size=30))
def test_any_text_is_kept_or_rejected_and_fits_on_a_line(get_outcomes, rows):
    results = get_outcomes([(f"x{first}", second) for first, second in rows])
    assert all(text == " ".join(text.split()) for row in results if isinstance(row, tuple) for text in row)


@pytest.fixture
def run_clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.en").write_text(f"{EN}\n{OTHER_PAIR[0]}\n", encoding="utf-8")
    (tmp_path / "a.is").write_text(f"{IS}\n{OTHER_PAIR[1]}\n", encoding="utf-8")
    (tmp_path / "b.tsv").write_text("dog\thundur\n<script>[red]\x1b[2J\t...\n", encoding="utf-8")

    def run_command(arguments):
        monkeypatch.setattr(sys, "argv", ["thyda", "clean", *arguments.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code or (tmp_path / "out").read_text(encoding="utf-8")

    return run_command


BOTH_PAIRS_TSV = f"{EN}\t{IS}\n{OTHER_PAIR[0]}\t{OTHER_PAIR[1]}\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("a.en a.is --langs en is -o out", BOTH_PAIRS_TSV),
        ("--langs en is a.is a.en -o out", BOTH_PAIRS_TSV),
        ("a.en b.tsv a.is --langs=en,is -o out", BOTH_PAIRS_TSV + "dog\thundur\n"),
        ("a.is --langs is -o out", f"{IS}\n{OTHER_PAIR[1]}\n"),
        ("--langs is a.is -o out", f"{IS}\n{OTHER_PAIR[1]}\n"),
        ("a.en a.is b.tsv --langs en is -o out --held-out a.is", "dog\thundur\n"),
        ("a.en a.is b.tsv --langs en is -o out --set clean.length.min_words=2", BOTH_PAIRS_TSV),
    ],
)
def test_command_writes_kept_rows(run_clean, arguments, expected):
    assert run_clean(arguments) == expected


def test_the_command_takes_a_recipe_and_an_encoding(run_clean, tmp_path):
    (tmp_path / "old.tsv").write_text(BOTH_PAIRS_TSV, encoding="cp1252")
    (tmp_path / "recipe.toml").write_text('[[clean.reject]]\nname = "ships"\npattern = "ship"\n')
    assert run_clean("old.tsv --langs en is -o out --encoding cp1252 --recipe recipe.toml") == f"{EN}\t{IS}\n"


def test_encoding_applies_to_held_out_files(run_clean, tmp_path):
    (tmp_path / "old.tsv").write_text(BOTH_PAIRS_TSV, encoding="cp1252")
    (tmp_path / "dev.is").write_text(OTHER_PAIR[1], encoding="cp1252")
    assert run_clean("old.tsv --langs en is -o out --encoding cp1252 --held-out dev.is") == f"{EN}\t{IS}\n"


def test_language_code_that_names_a_directory_is_not_parsed_as_an_input(run_clean, tmp_path):
    (tmp_path / "sq").mkdir()
    (tmp_path / "sq" / "app.po").write_text('msgid "Save"\nmsgstr "Ruaje"\n')
    assert run_clean("sq --langs en sq -o out") == "Save\tRuaje\n"


def test_reports_escape_corpus_text(run_clean, tmp_path, capsys):
    run_clean("b.tsv --langs en is -o out")
    assert r"<script>[red]\x1b[2J" in capsys.readouterr().err
    assert "&lt;script&gt;" in (tmp_path / "out.report" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("b.tsv --langs en is -o b.tsv", "also an input"),
        ("a.en short.is --langs en is -o out", "has 2 lines but"),
        ("empty.tsv --langs en is -o out", "is empty"),
        ("b.tsv --langs en-sq -o out", "write --langs en sq or --langs en"),
        ("b.tsv --langs en en -o out", "two different"),
        ("b.tsv --langs en is -o out --set number=false", "did you mean 'numbers'"),
        ("b.tsv --langs en is -o out --set adequacy.model=nowhere", "nowhere"),
    ],
)
def test_usage_error_prints_one_message_and_writes_nothing(run_clean, tmp_path, arguments, message):
    (tmp_path / "short.is").write_text(IS, encoding="utf-8")
    (tmp_path / "empty.tsv").touch()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run_clean(arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
