"""Synthetic corruptions of English-Icelandic pairs, for clean_quality.py."""

import re
from collections.abc import Callable
from random import Random

type Pair = tuple[str, str]
type Corruption = Callable[[Pair], Pair]

# Model-written. Danish, Norwegian, Swedish, Faroese, German, Dutch, French, Spanish, Polish, Finnish.
THIRD_LANGUAGE_SENTENCES = [
    "Regeringen vil fremlægge et nyt forslag om boliger til efteråret.",
    "Politiet ber folk om å holde seg hjemme til uværet er over.",
    "Kommunen har beslutat att bygga en ny skola nära hamnen.",
    "Landsstýrið hevur gjørt av at byggja ein nýggjan skúla í býnum.",
    "Die Polizei sucht weiterhin nach Zeugen des schweren Unfalls.",
    "De gemeente wil volgend jaar meer woningen laten bouwen.",
    "Le gouvernement a annoncé de nouvelles mesures pour les écoles.",
    "Los vecinos piden más autobuses para llegar al centro de la ciudad.",
    "Mieszkańcy od wielu lat czekają na remont starego mostu.",
    "Kaupunki aikoo rakentaa uuden kirjaston ensi vuoden aikana.",
]


def decode_as(text: str, encoding: str) -> str:
    """Decode the UTF-8 bytes of `text` with the wrong `encoding`, which produces mojibake."""
    return "".join(bytes([byte]).decode(encoding, "ignore") or chr(byte) for byte in text.encode())


def insert_inside_word(text: str, infix: str, rng: Random) -> str:
    words = list(re.finditer(r"\b[a-záéíóúýþæöð]{7,}\b", text))
    if not words:
        return text
    word = rng.choice(words)
    index = rng.randrange(word.start() + 3, word.end() - 2)
    return text[:index] + infix + text[index:]


def truncate_text(text: str, rng: Random) -> str:
    words = text.split()
    return " ".join(words[: round(len(words) * rng.uniform(0.3, 0.7))])


def change_first_digit(text: str) -> str:
    return re.sub("[1-9]", lambda digit: str((int(digit[0]) + 2) % 9 + 1), text, count=1)


def sample_similar_length(pairs: list[Pair], side: int, pair: Pair, rng: Random) -> str:
    """Sample another pair's sentence from `side`, with about the length of `pair`'s Icelandic side."""
    candidates = [other[side] for other in pairs if other[side] != pair[side]]
    candidates.sort(key=lambda text: abs(len(text) - len(pair[1])))
    return rng.choice(candidates[:20])


def build_corruptions(pairs: list[Pair], rng: Random) -> dict[str, Corruption]:
    """Return the corruptions by name. The caller seeds `rng` with the name, so a rename changes results."""

    def apply_to_icelandic(transform: Callable[[str], str]) -> Corruption:
        return lambda pair: (pair[0], transform(pair[1]))

    def apply_to_random_side(transform: Callable[[str], str]) -> Corruption:
        return lambda pair: (
            (transform(pair[0]), pair[1]) if rng.random() < 0.5 else (pair[0], transform(pair[1]))
        )

    def replace_with_third_language(text: str) -> str:
        return " ".join([rng.choice(THIRD_LANGUAGE_SENTENCES)] * max(round(len(text) / 62), 1))

    return {
        "mojibake, Windows-1252": apply_to_icelandic(lambda text: decode_as(text, "cp1252")),
        "mojibake, Latin-1": apply_to_icelandic(lambda text: decode_as(text, "latin-1")),
        "wrong code page": apply_to_icelandic(lambda text: text.translate(str.maketrans("ýðþÝÐÞ", "ığşİĞŞ"))),
        "soft hyphens": apply_to_random_side(lambda text: insert_inside_word(text, "\xad", rng)),
        "words broken at a line end": apply_to_random_side(lambda text: insert_inside_word(text, "- ", rng)),
        "commas for quotes": apply_to_icelandic(
            lambda text: text.replace("„", ",,").replace("“", '"') if "„" in text else text
        ),
        "letter-spaced text": apply_to_random_side(" ".join),
        "lost ð and þ": apply_to_icelandic(lambda text: re.sub("[ðþÐÞ]", "", text)),
        "? for ð and þ": apply_to_icelandic(lambda text: re.sub("[ðþÐÞ]", "?", text)),
        "dotted leaders": apply_to_random_side(
            lambda text: f"{text} {rng.choice(['.', '. ']) * rng.randint(5, 30)} 12"
        ),
        "English for Icelandic": lambda pair: (pair[0], sample_similar_length(pairs, 0, pair, rng)),
        "a third language": apply_to_random_side(replace_with_third_language),
        "untranslated": lambda pair: (rng.choice(pair),) * 2,
        "truncated": apply_to_random_side(lambda text: truncate_text(text, rng)),
        "a changed number": apply_to_random_side(change_first_digit),
        "misaligned, similar length": lambda pair: (pair[0], sample_similar_length(pairs, 1, pair, rng)),
    }


def build_misalignments(pairs: list[Pair], rng: Random) -> dict[str, dict[int, Pair]]:
    """Return, for each type of misalignment, the replacements for every tenth pair by index."""

    def sample_unrelated(index: int) -> str:
        return sample_similar_length(pairs, 1, pairs[index], rng)

    def replace_second_half(index: int) -> str:
        words = pairs[index][1].split()
        unrelated_words = sample_unrelated(index).split()
        return " ".join(words[: len(words) // 2] + unrelated_words[len(unrelated_words) // 2 :])

    target_builders: dict[str, Callable[[int], str]] = {
        "unrelated": sample_unrelated,
        "nearby sentence": lambda index: pairs[index - 1][1],
        "half replaced": replace_second_half,
    }
    return {
        name: {index: (pairs[index][0], build_target(index)) for index in range(5, len(pairs), 10)}
        for name, build_target in target_builders.items()
    }
