import toy_corpus

from thyda.corpus.cleaning.run import clean, kept_rows
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.corpus.sources import Source
from thyda.corpus.writing import write_rows


def test_a_trained_model_finds_the_misaligned_pairs(toy_model, tmp_path):
    good = toy_corpus.PAIRS[-300:]
    misaligned = [
        (english, icelandic)
        for (english, _), (_, icelandic) in zip(toy_corpus.TEST, toy_corpus.DEV, strict=False)
    ]
    write_rows(tmp_path / "web.tsv", ["en", "is"], good + misaligned)
    settings = CleanSettings.parse({"preset": "none", "adequacy": {"model": toy_model}})
    clean([Source.parse(tmp_path / "web.tsv")], ["en", "is"], tmp_path / "clean", settings)
    kept = {row[1:] for row in kept_rows(tmp_path / "clean")}
    assert len(kept & set(good)) >= 0.98 * len(good)
    assert len(kept & set(misaligned)) <= 0.2 * len(misaligned)
