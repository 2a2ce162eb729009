"""A stage whose output changes must raise its version, or an upgrade reuses stale cached outputs.

Only outputs that are identical on every machine are pinned, which excludes anything with floats or timings.
"""

import hashlib
import json

import pytest
import toy_corpus

from thyda.recipe.plan import RecipePlan
from thyda.recipe.settings import load_recipe
from thyda.workflow.cache import StageCache

RECIPE = """
languages = ["en", "is"]

[data]
parallel = ["train.tsv", "noisy.tsv"]
documents = ["documents.jsonl"]
monolingual = { en = "text.en", is = "text.is" }
test.toy = "test.tsv"
split = { dev = 20, monolingual = 10 }

[dictionary]
common_words = 0
glosses = 50
"""
NOISY_PAIRS = [
    ("The  ship sailed &amp; sank in 1914.", "SkipiÃ° sigldi &amp; sÃ¶kk Ã¡riÃ° 1914."),
    ("She bought 12 books yesterday.", "Hún keypti 31 bók í gær."),
    ("This sentence was never translated.", "This sentence was never translated."),
    ("<b>Good morning</b> to you all!", "<b>Góðan daginn</b> öll sömul!"),
    ("Yes.", "Já, og þessi hlið er margfalt lengri en hin hliðin getur nokkurn tíma orðið."),
    toy_corpus.TRAIN[0],
    toy_corpus.TEST[0],
]
# One English sentence has no translation, and the last two are translated as one.
DOCUMENT = {
    "en": (
        "Jón moved to Akureyri in 1998. He worked at the harbour there for 12 years, mostly at night. Why? "
        "This remark about the weather was left out by the translator. In 2010 he met Anna in Reykjavík. "
        "They have 3 children. The eldest is called María."
    ),
    "is": (
        "Jón flutti til Akureyrar árið 1998. Þar vann hann við höfnina í 12 ár, aðallega á nóttunni. "
        "Af hverju? Árið 2010 kynntist hann Önnu í Reykjavík. Þau eiga 3 börn og það elsta heitir María."
    ),
}
# By stage name: the glob patterns of its pinned outputs, and their digest under each version.
# After an intended change, raise the stage's version and add an entry. Never edit an existing digest.
EXPECTED_OUTPUTS = {
    "align": (["pairs.jsonl"], {1: "2b02fa996a658619"}),
    "split": (["*.jsonl", "drawn/*.tsv"], {1: "52252ad9301186d0"}),
    "held-out": (["**/*.tsv"], {1: "87aa87ef1fd9e70b"}),
    "clean": (["shards/*.tsv", "shards/shards.json"], {1: "3053ff63214d3433"}),
    "clean.is": (["shards/*.tsv", "shards/shards.json"], {1: "4b0b0e805514108f"}),
    "dictionary": (["dictionary.marisa"], {1: "58f7fd30628aa079"}),
    "gloss.is": (["shards/*.tsv"], {1: "5622b04ab963ed1d"}),
}


def run_stages(directory):
    """Returns each pinned stage's version and output digest, by name."""
    recipe = load_recipe(toy_corpus.write_files(directory, RECIPE))
    (directory / "noisy.tsv").write_text("".join("\t".join(pair) + "\n" for pair in NOISY_PAIRS), "utf-8")
    (directory / "documents.jsonl").write_text(json.dumps(DOCUMENT) + "\n")
    graph = RecipePlan(recipe).graph
    cache = StageCache(directory / "work")
    results = {}
    for name, stage in graph.get_stages_until("gloss.is").items():
        cache.create_task(stage, recipe.machine).run()
        if name in EXPECTED_OUTPUTS:
            patterns, _ = EXPECTED_OUTPUTS[name]
            paths = [
                path for pattern in patterns for path in sorted(cache.get_directory(stage).glob(pattern))
            ]
            assert any(path.stat().st_size for path in paths)
            digest = hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()[:16]
            results[name] = (stage.version, digest)
    return results


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_stages(tmp_path_factory.mktemp("stage-versions"))


@pytest.mark.parametrize("name", EXPECTED_OUTPUTS)
def test_output_is_unchanged_under_the_same_version(results, name):
    version, digest = results[name]
    _, expected_digests = EXPECTED_OUTPUTS[name]
    assert version in expected_digests, f"add version {version} of {name} to EXPECTED_OUTPUTS: {digest}"
    assert digest == expected_digests[version], (
        f"the output of {name} changed; raise its version in define_stage"
    )
