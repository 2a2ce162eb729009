import random
import tracemalloc

import pytest
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from thyda.evaluation import bootstrap


def generate_systems(line_count):
    """Two systems of similar quality, and their references."""
    generator = random.Random(0)
    words = ["".join(generator.choices("aeiklmnrstu", k=4)) for _ in range(200)]
    references = [generator.choices(words, k=8) for _ in range(line_count)]
    return [
        [" ".join(word for word in line if generator.random() >= drop_rate) for line in references]
        for drop_rate in (0.2, 0.22, 0)
    ]


@pytest.mark.parametrize("metric_class", [BLEU, CHRF])
def test_results_equal_those_of_sacrebleu(metric_class, monkeypatch):
    monkeypatch.setattr(bootstrap, "LINES_PER_CHUNK", 20)
    *systems, references = generate_systems(51)
    metrics = {"metric": metric_class(references=[references])}
    signatures, expected = PairedTest(list(zip("ab", systems, strict=True)), metrics, None, "bs")()
    ((name, signature),) = signatures.items()
    assert bootstrap.score_systems(metric_class(), systems, references) == [
        (result.score, str(signature), pytest.approx(result.ci), pytest.approx(result.p_value))
        for result in expected[name]
    ]


def test_resamples_and_reference_ngrams_are_not_kept(monkeypatch):
    monkeypatch.setattr(bootstrap, "LINES_PER_CHUNK", 20)
    *systems, references = generate_systems(300)
    tracemalloc.start()
    bootstrap.score_systems(CHRF(), systems, references)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2_000_000
