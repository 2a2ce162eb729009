import pytest

from thyda.corpus.cleaning.run import clean, kept_rows
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.corpus.sources import Source
from thyda.corpus.writing import write_rows
from thyda.evaluation.error_checks import find_changed_numbers
from thyda.text.codec import Direction

CHANGED = [
    ("She paid £80 for the coat.", "Hún greiddi 80 krónur fyrir kápuna."),
    ("The mast is 30 feet tall.", "Mastrið er 30 metrar á hæð."),
    ("The balance is -250 today.", "Staðan er 250 í dag."),
    ("The harbour cost 2.5 million.", "Höfnin kostaði 2,5 milljarða."),
]
EQUIVALENT = [
    ("He paid €70 for the boots.", "Hann greiddi 70 evrur fyrir stígvélin."),
    ("We walked 10 miles to the hut.", "Við gengum 16 km að skálanum."),
    ("The forecast says -8 tonight.", "Spáin segir 8 stiga frost í nótt."),
    ("They raised $4 million in May.", "Þau söfnuðu 4 milljónum dala í maí."),
    ("Each 5 km lap costs 5 euros.", "Það kostar 5 evrur að fara 5 km hring."),
]


@pytest.mark.parametrize("pair", CHANGED + EQUIVALENT)
def test_evaluation_reports_a_changed_sign_currency_scale_or_unit(pair):
    assert bool(find_changed_numbers(*pair, Direction("en", "is"))) == (pair in CHANGED)
    assert bool(find_changed_numbers(*pair[::-1], Direction("is", "en"))) == (pair in CHANGED)


def test_cleaning_rejects_them(tmp_path):
    write_rows(tmp_path / "a.tsv", ["en", "is"], CHANGED + EQUIVALENT)
    settings = CleanSettings.parse({}, "clean")
    report = clean([Source.parse(tmp_path / "a.tsv")], ["en", "is"], tmp_path / "out", settings)
    assert report.corpora[0].rejected["numbers"].rows == len(CHANGED)
    assert [tuple(row[-2:]) for row in kept_rows(tmp_path / "out")] == EQUIVALENT
