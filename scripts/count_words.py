"""Count the words of monolingual text into src/thyda/words, for language detection and trimming."""

import argparse
import gzip
from collections import Counter
from pathlib import Path

from thyda.text.word_counts import write_counts

MAX_WORD_COUNT = 200_000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, required=True, help="a directory with mono/NAME.LANG.gz")
data_directory = parser.parse_args().data
for code in ("en", "is"):
    counts: Counter[str] = Counter()
    for path in sorted(data_directory.glob(f"mono/*.{code}.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            counts.update(
                word for line in lines for word in line.split() if "@" not in word and len(word) < 30
            )
    write_counts(dict(counts.most_common(MAX_WORD_COUNT)), counts.total(), code)
