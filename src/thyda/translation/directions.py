"""Selecting a direction from the requested languages, a file's declared language and detection."""

from collections.abc import Sequence
from typing import NamedTuple

from thyda.documents.base import Document
from thyda.errors import ThydaError
from thyda.text.codec import Direction, filter_directions
from thyda.text.language_id import MAX_DETECTION_CHARACTERS, Detection, detect_language
from thyda.text.languages import get_language
from thyda.text.markup import Block, extract_text
from thyda.text.unsupported_language import LanguageEstimate, estimate_language_support

# The probability, among the models' languages, above which text in the target language is rejected.
MIN_REJECTION_CONFIDENCE = 0.9999
# The same for an item of a batch, which is returned unchanged instead.
MIN_PASS_THROUGH_CONFIDENCE = 0.95
# The confidence above which the text outweighs the language that its file declares.
MIN_OVERRIDE_CONFIDENCE = 0.999
# The ISO 639 codes for undetermined, multiple, uncoded and no languages.
_UNSPECIFIED_CODES = ("und", "mul", "mis", "zxx")


class Selection(NamedTuple):
    direction: Direction
    # None unless the source language was detected.
    detection: Detection | None


class _Evidence(NamedTuple):
    # The models' languages, most probable first, on the assumption that the text is in one of them.
    relative: list[Detection]
    support: LanguageEstimate

    @property
    def detections(self) -> list[Detection]:
        """Without that assumption."""
        scale = self.support.supported_probability
        return [Detection(language, confidence * scale) for language, confidence in self.relative]


class DirectionSelector:
    def __init__(self, directions: Sequence[Direction]) -> None:
        self._directions = directions
        self._languages = sorted({code for direction in directions for code in direction})
        self._description = "the model translates " + " and ".join(map(" to ".join, directions))

    def detect(self, text: str) -> list[Detection]:
        evidence = self._collect_evidence(text)
        _, language, probability = evidence.support
        return [Detection(language, probability), *evidence.detections] if language else evidence.detections

    def select(self, source: str | None, target: str | None, text: str | None) -> Selection:
        """The direction that matches `source` and `target`. If `source` is None, it is detected in `text`."""
        candidates = self._find_candidates(source, target)
        if source or text is None:
            return Selection(self._require_single(candidates), None)
        return self._select_by_evidence(candidates, self._collect_evidence(text))

    def select_for_document(self, document: Document, source: str | None, target: str | None) -> Selection:
        declared = _parse_declared_language(document.source_language)
        source = source and get_language(source).code
        if source and declared in (None, source):
            return self.select(source, target, None)
        sample = extract_sample(document.blocks)
        if not declared:
            return self.select(None, target, sample)
        evidence = self._collect_evidence(sample)
        best = evidence.detections[0]
        detected = best.language if best.confidence >= MIN_OVERRIDE_CONFIDENCE else None
        problem = f"the file declares its source language as {document.source_language}"
        if source:
            # Templates often declare the wrong one of the models' languages, so any evidence is enough.
            likely = evidence.relative[0]
            if declared in self._languages and likely.confidence > 0.5:
                detected = likely.language
            if source != detected:
                raise ThydaError(f"{problem}, not {source}; correct the file or the source")
            return self.select(source, target, None)
        if not filter_directions(self._directions, declared, None):
            raise ThydaError(f"{problem}, but {self._description}")
        self._check_supported(evidence)
        if detected not in (None, declared):
            name = get_language(best.language).name
            raise ThydaError(f"{problem}, but the text is in {name}; specify the source")
        direction = self.select(declared, target, None).direction
        return Selection(direction, next(item for item in evidence.detections if item.language == declared))

    def select_for_batch(
        self, documents: Sequence[Document], source: str | None, target: str | None
    ) -> list[Selection]:
        """A selection for each document. One that is in the target language gets that as its source too."""
        candidates = self._find_candidates(source, target)
        selections = []
        for number, document in enumerate(documents, 1):
            try:
                if source or len(documents) == 1 or document.source_language:
                    selections.append(self.select_for_document(document, source, target))
                else:
                    selections.append(self._select_for_item(candidates, extract_sample(document.blocks)))
            except ThydaError as error:
                if len(documents) == 1:
                    raise
                raise ThydaError(f"text {number} of {len(documents)}: {error}") from None
        return selections

    def _select_for_item(self, candidates: list[Direction], text: str) -> Selection:
        evidence = self._collect_evidence(text)
        self._check_supported(evidence)
        language, confidence = evidence.relative[0]
        is_target = all(direction.target == language for direction in candidates)
        if is_target and confidence >= MIN_PASS_THROUGH_CONFIDENCE:
            return Selection(Direction(language, language), evidence.detections[0])
        return self._select_by_evidence(candidates, evidence)

    def _select_by_evidence(self, candidates: list[Direction], evidence: _Evidence) -> Selection:
        self._check_supported(evidence)
        sources = {direction.source for direction in candidates}
        index = next(index for index, item in enumerate(evidence.relative) if item.language in sources)
        if index and evidence.relative[0].confidence >= MIN_REJECTION_CONFIDENCE:
            name = get_language(evidence.relative[0].language).name
            raise ThydaError(f"the text is in {name}; choose another target, or specify the source")
        if evidence.relative[index].confidence:
            candidates = filter_directions(candidates, evidence.relative[index].language, None)
        return Selection(self._require_single(candidates), evidence.detections[index])

    def _collect_evidence(self, text: str) -> _Evidence:
        return _Evidence(
            detect_language(text, self._languages), estimate_language_support(text, self._languages)
        )

    def _check_supported(self, evidence: _Evidence) -> None:
        if code := evidence.support.other_language:
            from babel import Locale

            raise ThydaError(
                f"the text appears to be in {Locale('en').languages.get(code, code)}, but "
                f"{self._description}; if it is in one of those languages, specify the source"
            )

    def _find_candidates(self, source: str | None, target: str | None) -> list[Direction]:
        if candidates := filter_directions(self._directions, source, target):
            return candidates
        if source and target:
            requested = f"{source} to {target}"
        else:
            requested = f"from {source}" if source else f"into {target}"
        raise ThydaError(f"{self._description}, not {requested}")

    def _require_single(self, candidates: list[Direction]) -> Direction:
        if len(candidates) > 1:
            raise ThydaError(f"{self._description}; choose with --from and --to")
        return candidates[0]


def extract_sample(blocks: Sequence[Block]) -> str:
    """The text for language detection."""
    words: list[str] = []
    character_count = 0
    for block in blocks:
        block_words = extract_text(block).lstrip()[:MAX_DETECTION_CHARACTERS].split()
        words += block_words
        character_count += sum(map(len, block_words))
        if character_count >= MAX_DETECTION_CHARACTERS:
            break
    return " ".join(words)


def _parse_declared_language(tag: str | None) -> str | None:
    """The language code of `tag`, or None if it names no language, as `und` and `x-default` do not."""
    try:
        code = get_language(tag or "").code
    except ThydaError:
        return None
    return None if code in _UNSPECIFIED_CODES else code
