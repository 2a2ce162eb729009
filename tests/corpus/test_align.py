import json
import random
import sys
import textwrap
from itertools import product

import numpy as np
import pytest

from thyda import cli
from thyda.corpus import align
from thyda.corpus.align import align_documents, lattice
from thyda.corpus.reading import read_pairs
from thyda.corpus.sources import Source
from thyda.errors import ThydaError

EN_IS = ["en", "is"]
ENGLISH = [
    "Anna left Akureyri in 1998.",
    "She sailed south along the coast for many days with her brother Einar.",
    "The weather was bad.",
    "Was Reykjavik far away?",
    "Subscribe to our newsletter and you will get all the news of the week by e-mail every Friday.",
    "They arrived on 17 June.",
]
ICELANDIC = [
    "Anna fór frá Akureyri árið 1998.",
    "Hún sigldi suður með ströndinni í marga daga með Einari bróður sínum, og veðrið var vont.",
    "Var langt til Reykjavíkur?",
    "Þau komu 17. júní.",
]
LINKS = [((0,), (0,)), ((1, 2), (1,)), ((3,), (2,)), ((4,), ()), ((5,), (3,))]


def write_jsonl(path, documents):
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return Source.parse(path)


def align_to_indices(source, **options):
    return [link.indices for link in align_documents(source, EN_IS, **options)]


def test_posteriors_match_brute_force_enumeration():
    rows = 4
    columns = 5
    scores = np.random.default_rng(0).normal(size=(rows + 1, len(lattice.LINK_SHAPES), columns + 1))
    gaps = lattice.GapWeights(-1.0, -0.4)

    def iter_paths(row, column, in_gap):
        if (row, column) == (rows, columns):
            yield 0.0, []
        for shape, (row_span, column_span) in enumerate([*lattice.LINK_SHAPES, (1, 0), (0, 1)]):
            end = row + row_span, column + column_span
            if end[0] <= rows and end[1] <= columns:
                is_link = bool(row_span and column_span)
                weight = scores[end[0], shape, end[1]] if is_link else gaps[in_gap]
                link = [(range(row, end[0]), range(column, end[1]))] * is_link
                yield from ((weight + rest, link + links) for rest, links in iter_paths(*end, not is_link))

    all_paths = [(np.exp(weight), links) for weight, links in iter_paths(0, 0, False)]
    total = sum(weight for weight, _ in all_paths)
    matches = lattice.find_probable_matches(lattice.build_search_band(rows, columns, []), [scores], gaps)
    assert len(matches) > 20
    for first, second, probability in matches:
        assert probability == pytest.approx(
            sum(w for w, links in all_paths if (first, second) in links) / total
        )


def test_search_band_grows_linearly():
    small, large = (
        sum(len(b.rows) * len(b.columns) for b in lattice.build_search_band(n, n, []))
        for n in (10_000, 100_000)
    )
    assert large < 11 * small


def generate_document(seed, count, same_length=False):
    """Return a document and its links. The vocabularies are disjoint, and 10% of sentences are unmatched."""
    generator = random.Random(seed)
    words = [["".join(letters) for letters in product(alphabet, repeat=4)] for alphabet in ("abde", "mnor")]
    sides = ([], [])
    links = []
    for _ in range(count):
        word_ids = generator.sample(range(120), 8 if same_length else generator.randint(3, 16))
        present = generator.choices([(0, 1), (0,), (1,)], [18, 1, 1])[0]
        if len(present) == 2:
            links.append(((len(sides[0]),), (len(sides[1]),)))
        for side in present:
            sides[side].append(" ".join(words[side][word] for word in word_ids) + ".")
    return {"id": seed, "en": sides[0], "is": sides[1]}, links


def compute_f1(actual, expected):
    pairs = {link for link in actual if all(link)}
    return 2 * len(pairs & set(expected)) / (len(pairs) + len(expected))


def test_lexicon_is_learned_from_the_document(tmp_path, monkeypatch):
    document, links = generate_document(0, 250)
    source = write_jsonl(tmp_path / "a.jsonl", [document])
    assert compute_f1(align_to_indices(source), links) > 0.98
    monkeypatch.setattr(align, "TRAINING_ROUNDS", 0)
    assert compute_f1(align_to_indices(source), links) < 0.96


def test_seed_corpus_resolves_equal_length_sentences(tmp_path):
    document, links = generate_document(1, 30, same_length=True)
    other, other_links = generate_document(2, 300)
    seed = [{"en": other["en"][first], "is": other["is"][second]} for (first,), (second,) in other_links]
    actual = align_to_indices(
        write_jsonl(tmp_path / "a.jsonl", [document]), seeds=[write_jsonl(tmp_path / "seed.jsonl", seed)]
    )
    assert compute_f1(actual, links) == 1


def test_streamed_documents_align_and_unrelated_ones_do_not(tmp_path, monkeypatch):
    monkeypatch.setattr(align, "MAX_TRAINING_CHARACTERS", 1)
    later, links = generate_document(1, 40)
    unrelated = {"id": "x", "en": generate_document(2, 40)[0]["en"], "is": generate_document(3, 40)[0]["is"]}
    actual = list(
        align_documents(
            write_jsonl(tmp_path / "a.jsonl", [generate_document(0, 250)[0], later, unrelated]), EN_IS
        )
    )
    assert compute_f1([link.indices for link in actual if link.document == "1"], links) > 0.95
    assert {link.shape for link in actual if link.document == "x"} == {"1-0", "0-1"}


def test_long_untranslated_prefix_is_skipped(tmp_path):
    document, links = generate_document(0, 150)
    for number, ((first,), (second,)) in enumerate(links[::3]):
        document["en"][first] += f" {number}"
        document["is"][second] += f" {number}"
    document["is"] = [f"{'zzzz ' * (3 + number % 11)}." for number in range(700)] + document["is"]
    shifted_links = [(first, (second + 700,)) for first, (second,) in links]
    assert compute_f1(align_to_indices(write_jsonl(tmp_path / "a.jsonl", [document])), shifted_links) > 0.95


@pytest.mark.parametrize(
    "layout", ["lists", "texts", "table", "files", "wrapped", "directory", "directories", "subdirectories"]
)
def test_every_input_layout_yields_the_same_links(tmp_path, layout):
    texts = " ".join(ENGLISH), " ".join(ICELANDIC)
    files = {
        "lists": {"a.jsonl": json.dumps({"en": ENGLISH, "is": ICELANDIC})},
        "texts": {"a.json": json.dumps({"Icelandic": texts[1], "English": texts[0]}, indent=1)},
        "table": {"a.csv": 'en;is\n"{}";"{}"\n'.format(*texts)},
        "files": {"b.txt": "\ufeff" + texts[1] + "\r\n", "a.txt": texts[0]},
        "wrapped": {
            "a.en": textwrap.fill(texts[0], 40, break_on_hyphens=False),
            "a.is": textwrap.fill(texts[1], 40),
        },
        "directory": {"story.en.txt": texts[0], "story_is.txt": texts[1]},
        "directories": {"x/story.txt": texts[0], "y/story.is.txt": texts[1]},
        "subdirectories": {"en/story.txt": texts[0], "is/story.txt": texts[1]},
    }[layout]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    names = {"directory": [""], "subdirectories": [""], "directories": ["x", "y"]}.get(layout, files)
    assert align_to_indices(Source.parse([tmp_path / name for name in names])) == LINKS


def test_every_sentence_is_in_one_link_even_if_a_side_is_empty(tmp_path, capsys):
    documents = [
        {"en": ["", *ENGLISH], "is": ICELANDIC},
        {"en": "Alone.", "is": ""},
        {"en": "No other side."},
    ]
    actual = list(align_documents(write_jsonl(tmp_path / "a.jsonl", documents), EN_IS))
    assert [index for link in actual for index in link.indices[0]] == [*range(7), 0]
    assert [index for link in actual for index in link.indices[1]] == [*range(4)]
    assert "line 3" in capsys.readouterr().err


def run_align_command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["thyda", "align", *map(str, arguments)])
    with pytest.raises(SystemExit) as exit_info:
        cli.main()
    return exit_info.value.code


def test_command_writes_pairs_and_links(tmp_path, monkeypatch):
    write_jsonl(tmp_path / "a.jsonl", [{"id": "story", "en": ENGLISH, "is": ICELANDIC}])
    assert (
        run_align_command(
            monkeypatch, tmp_path / "a.jsonl", "--langs", "EN", "is", "-o", tmp_path / "out.tsv"
        )
        == 0
    )
    pairs = read_pairs(Source.parse(tmp_path / "out.tsv"), EN_IS)
    assert pairs[1] == (" ".join(ENGLISH[1:3]), ICELANDIC[1])
    links = [json.loads(line) for line in (tmp_path / "out.links.jsonl").read_bytes().splitlines()]
    assert [link["shape"] for link in links] == ["1-1", "2-1", "1-1", "1-0", "1-1"]
    assert (links[3]["id"], links[3]["link"], links[3]["en"]) == ("story", [[4], []], ENGLISH[4])
    assert len(pairs) == 4 and all(0.3 <= link["score"] <= 1 for link in links)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.jsonl", "-o", "a.jsonl"], "also an input"),
        ([".", "-o", "out.tsv"], "inside"),
        (["a.jsonl", "-o", "out.tsv", "--links", "out.tsv"], "same file"),
        (["a.jsonl", "-o", "out.tsv", "--min-score", "30"], "from 0 to 1"),
        (["a.jsonl", "-o", "out.tsv", "--langs", "en", "en"], "two different"),
        (["a.jsonl", "-o", "out.tsv"], "contains no document"),
    ],
)
def test_invalid_arguments_write_no_output(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "a.jsonl", [{"en": "", "is": ""}])
    assert message in run_align_command(monkeypatch, *arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl"]


def test_file_without_a_counterpart_is_reported(tmp_path):
    for name in "a.en", "a.is", "b.en":
        (tmp_path / name).write_text("Text.")
    with pytest.raises(ThydaError, match=r"b\.en needs exactly one counterpart"):
        align_to_indices(Source.parse(tmp_path))
