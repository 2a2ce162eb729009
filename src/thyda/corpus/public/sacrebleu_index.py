"""Looking up WMT XML test sets in sacreBLEU's index."""

from collections.abc import Sequence

from thyda.corpus.public.location import CorpusLocation
from thyda.errors import ThydaError
from thyda.settings import format_suggestion


def locate_corpus(name: str, languages: Sequence[str]) -> CorpusLocation:
    """Look up `SET:PAIR`, or `SET` for every direction that includes `languages`."""
    from sacrebleu.dataset import DATASETS, WMTXMLDataset

    datasets = {key: dataset for key, dataset in DATASETS.items() if isinstance(dataset, WMTXMLDataset)}
    key, _, pair = name.partition(":")
    if key not in datasets:
        raise ThydaError(f"sacreBLEU has no XML test set '{key}'; {format_suggestion(key, datasets)}")
    dataset = datasets[key]
    available = dataset.langpairs
    if pair and pair not in available:
        raise ThydaError(f"{key} has no pair '{pair}'; {format_suggestion(pair, available)}")
    pairs = [pair] if pair else [pair for pair in available if set(languages) <= set(pair.split("-"))]
    if not pairs:
        raise ThydaError(f"{key} has no {' and '.join(languages)}; choose from {', '.join(available)}")
    entries = [available[pair] for pair in pairs]
    members = [entry["path"] if isinstance(entry, dict) else entry[0] for entry in entries]
    checksum = ("md5", dataset.md5[0]) if dataset.md5 else None
    return CorpusLocation((dataset.data or [])[:1], checksum, members, "xml")
