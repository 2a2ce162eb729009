"""Writing an alignment: the pairs as a corpus, and every link with its score."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from thyda.corpus.align import Link
from thyda.corpus.naming import strip_compression_suffix
from thyda.corpus.writing import open_output, write_rows
from thyda.files import check_not_symlink, is_stream


def get_links_path(pairs_path: Path) -> Path | None:
    """Return `out.links.jsonl` for `out.tsv`, or None for a device such as /dev/stdout."""
    if is_stream(pairs_path) or pairs_path.is_dir():
        return None
    links_path = pairs_path.with_name(f"{Path(strip_compression_suffix(pairs_path.name)).stem}.links.jsonl")
    check_not_symlink(links_path)
    return links_path


def write_alignment(
    links: Iterable[Link], languages: Sequence[str], pairs_path: Path, links_path: Path | None
) -> Counter[str]:
    """Write both files atomically, and count the links of each shape."""
    shape_counts: Counter[str] = Counter()
    with ExitStack() as stack:
        file = stack.enter_context(open_output(links_path)) if links_path else None

        def iter_pairs() -> Iterator[tuple[str, str]]:
            for link in links:
                shape_counts[link.shape] += 1
                if file:
                    record = {
                        "id": link.document,
                        "shape": link.shape,
                        "link": link.indices,
                        "score": link.score,
                    }
                    line = json.dumps(
                        record | dict(zip(languages, link.texts, strict=True)), ensure_ascii=False
                    )
                    file.write(f"{line}\n".encode(errors="backslashreplace"))
                if link.is_pair:
                    yield link.texts

        write_rows(pairs_path, languages, iter_pairs())
    return shape_counts
