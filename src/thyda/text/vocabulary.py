"""A model's tokens, in the order of its embedding rows, with the subword models that produce them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from thyda.errors import ThydaError
from thyda.files import check_format_version, read_json, write_json
from thyda.text.dictionary import Dictionary
from thyda.text.special_tokens import UNKNOWN
from thyda.text.subwords import SubwordTokenizer
from thyda.text.wordpiece import WordPiece

FORMAT_VERSION = 1
TOKENS_FILE = "tokens.json"
SOURCE_FILE = "subwords.model"
TARGET_FILE = "target-subwords.model"
DICTIONARY_FILE = "dictionary.marisa"
# A WordPiece model is its list of tokens, so it has no separate file.
WORDPIECE = "wordpiece"


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    # Tokens that no text encodes to: padding, language tags, <bt> and <mask>.
    special_tokens: frozenset[str]
    source: SubwordTokenizer | WordPiece
    target: SubwordTokenizer | WordPiece
    dictionary: Dictionary | None = None

    @classmethod
    def from_word_pieces(
        cls, tokens: list[str], special_tokens: frozenset[str], dictionary: Dictionary | None = None
    ) -> Self:
        tokenizer = WordPiece(token for token in tokens if token not in special_tokens)
        return cls(tokens, special_tokens, tokenizer, tokenizer, dictionary)

    @cached_property
    def token_to_id(self) -> dict[str, int]:
        return {token: token_id for token_id, token in enumerate(self.tokens)}

    def to_ids(self, tokens: Iterable[str]) -> list[int]:
        token_to_id = self.token_to_id
        unknown_id = token_to_id[UNKNOWN]
        return [token_to_id.get(token, unknown_id) for token in tokens]

    def save(self, directory: Path) -> None:
        contents = {"format": FORMAT_VERSION, "controls": sorted(self.special_tokens), "tokens": self.tokens}
        if isinstance(self.source, WordPiece):
            contents["subwords"] = WORDPIECE
        write_json(directory / TOKENS_FILE, {**contents, "dictionary": self.dictionary is not None})
        if self.dictionary is not None:
            self.dictionary.save(directory / DICTIONARY_FILE)
        if isinstance(self.source, SubwordTokenizer):
            (directory / SOURCE_FILE).write_bytes(self.source.model)
        if isinstance(self.target, SubwordTokenizer) and self.target is not self.source:
            (directory / TARGET_FILE).write_bytes(self.target.model)

    @classmethod
    def load(cls, directory: Path) -> Self:
        contents = read_json(directory / TOKENS_FILE)
        check_format_version(directory / TOKENS_FILE, contents.get("format"), FORMAT_VERSION)
        dictionary = Dictionary.load(directory / DICTIONARY_FILE) if contents["dictionary"] else None
        if contents.get("subwords") == WORDPIECE:
            return cls.from_word_pieces(contents["tokens"], frozenset(contents["controls"]), dictionary)
        try:
            source = target = SubwordTokenizer((directory / SOURCE_FILE).read_bytes())
            if (directory / TARGET_FILE).exists():
                target = SubwordTokenizer((directory / TARGET_FILE).read_bytes())
        except RuntimeError:
            raise ThydaError(f"the subword model in {directory} is damaged") from None
        return cls(contents["tokens"], frozenset(contents["controls"]), source, target, dictionary)
