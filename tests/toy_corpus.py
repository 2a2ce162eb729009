"""A model-written toy language pair: Icelandic words, with each adjective after its noun."""

import subprocess
import sys
from itertools import product
from random import Random

NOUNS = {
    "dog": "hundur",
    "cat": "köttur",
    "horse": "hestur",
    "bird": "fugl",
    "boy": "drengur",
    "fish": "fiskur",
    "fox": "refur",
    "thrush": "þröstur",
}
ADJECTIVES = {"big": "stór", "small": "lítill", "old": "gamall", "red": "rauður", "white": "hvítur"}
VERBS = {"sees": "sér", "finds": "finnur", "chases": "eltir", "hears": "heyrir"}


def generate_pairs():
    """Every sentence of the language, in a fixed random order."""
    pairs = [
        (
            f"{first.capitalize()} {subject} {verb} {second} {object_}.",
            f"{NOUNS[subject].capitalize()} {ADJECTIVES[first]} {VERBS[verb]} "
            f"{NOUNS[object_]} {ADJECTIVES[second]}.",
        )
        for first, subject, verb, second, object_ in product(ADJECTIVES, NOUNS, VERBS, ADJECTIVES, NOUNS)
    ]
    Random(1).shuffle(pairs)
    return pairs


PAIRS = generate_pairs()
TRAIN, DEV, TEST, UNPAIRED = PAIRS[:1500], PAIRS[1500:1530], PAIRS[1530:1570], PAIRS[1570:1770]

RECIPE = """
languages = ["en", "is"]

[data]
parallel = ["train.tsv"]
monolingual = { en = "text.en", is = "text.is" }
dev = "dev.tsv"
test.toy = "test.tsv"

[clean]
preset = "none"
duplicate = true
held_out = true

[vocabulary]
size = 500

[model]
encoder_layers = 1
decoder_layers = 1
width = 48
feed_forward = 96
positions = 64

[train]
updates = 150
batch_tokens = 300
accumulate = 1
learning_rate = 0.01
warmup = 10
dropout = 0.0
augment = false
validate_every = 75
validate_sentences = 5

[backtranslation]
shard_rows = 40
train.updates = 20

[machine]
threads = 1
"""
ADAPTATION = """
[pretrain]
languages = ["en"]
train = { updates = 20, batch_tokens = 300, warmup = 5 }

[adapt.train]
updates = 200
batch_tokens = 300
accumulate = 1
learning_rate = 0.01
warmup = 10
dropout = 0.0
augment = false

[continuation.train]
updates = 30
learning_rate = 0.003

[export]
synthetic = true
"""


def write_files(directory, recipe=RECIPE):
    directory.mkdir(parents=True, exist_ok=True)
    # The validation pairs are also in the corpus, for the cleaning to remove.
    tables = {"train.tsv": TRAIN + DEV, "dev.tsv": DEV, "test.tsv": TEST}
    tables |= {"text.en": [[en] for en, _ in UNPAIRED[:100]], "text.is": [[is_] for _, is_ in UNPAIRED[100:]]}
    for name, rows in tables.items():
        (directory / name).write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    (directory / "recipe.toml").write_text(recipe, encoding="utf-8")
    return directory / "recipe.toml"


def build_command(*arguments):
    return [sys.executable, "-m", "thyda", *map(str, arguments)]


def run_thyda(*arguments, expect_success=True, **options):
    """Run the real command. A failure must be a message, never a traceback."""
    result = subprocess.run(build_command(*arguments), capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode == 0) == expect_success, result.stderr
    return result
