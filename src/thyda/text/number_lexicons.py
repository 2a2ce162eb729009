"""The words that determine how a number is read, for each language that has a profile."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

_WORD = re.compile(r"[^\W\d_]+|[^\s-]")


@dataclass(frozen=True)
class NumberLexicon:
    """Each string is a pattern for lowercase words."""

    # The cardinals and ordinals, by value.
    values: Mapping[int, str] = field(default_factory=dict)
    conjunction: str = "(?!)"
    # Words before a number that names something: "section 4.120".
    labels: str = r"v|ver|no|nr|isbn|ip|§"
    # Words that make a decimal without a unit a version number, anywhere in its sentence.
    version_words: str = "(?!)"
    # Words before a time of day, and words that make a time of day later than noon.
    time_prepositions: str = "(?!)"
    afternoon_words: str = "(?!)"
    # Capitalized words before a quantity. Any other is taken for a product name: "Python 3.11".
    quantifiers: str = "(?!)"
    units: str = "(?!)"
    # The names of "%" and of currency symbols.
    symbol_names: Mapping[str, str] = field(default_factory=dict)


def _enumerate_values(patterns: str) -> dict[int, str]:
    values = (*range(20), *range(20, 101, 10), 10**3, 10**6, 10**9)
    return dict(zip(values, patterns.split(), strict=True))


_ENGLISH = NumberLexicon(
    values=_enumerate_values(
        "zero one|first|once two|second|twice three|third four(th)? five|fifth six(th)? seven(th)? eighth? "
        "nine|ninth ten(th)? eleven(th)? twelve|twelfth|dozen|noon|midday thirteen(th)? fourteen(th)? "
        "fifteen(th)? sixteen(th)? seventeen(th)? eighteen(th)? nineteen(th)? twent(y|ieth) thirt(y|ieth) "
        "fort(y|ieth) fift(y|ieth) sixt(y|ieth) sevent(y|ieth) eight(y|ieth) ninet(y|ieth) hundred(th)? "
        "thousand million billion"
    ),
    conjunction="and",
    labels=(
        "(v|ver|version|release|build|firmware|revision|rev|(sub)?section|sec|(sub)?clause|chapter|article|art"
        "|paragraph|para|rule|regulation|item|step|table|figure|fig|equation|exercise|appendix|annex|schedule"
        "|room|page|pp|no|nr|isbn|ip|id|address|account|invoice|ref|§)(e?s)?"
    ),
    version_words=r"versions?|(up|down)grad\w+|install\w*|firmware|changelog",
    time_prepositions="at|until|till|before|after",
    afternoon_words="afternoon|evening|tonight|night",
    quantifiers=(
        "about|around|approximately|almost|nearly|only|just|over|under|some|another|add|use|total|sum|average"
        "|mean|price|cost|weight|height|width|length|score|rating|rate|rs|usd|eur|gbp|isk"
    ),
    units=(
        "[kcm]?m|[km]?g|[mdc]?l|[kmgt](b|wh?|hz)|m?s|h|ha|kr|isk|usd|eur|gbp|mph|per|percent|times|degrees"
        r"|(kilo|centi|milli)?(met(re|er)|gram|lit(re|er))s|(second|minute|hour|day|week|month|year)s"
        "|(point|mile|tonne|ton|pound|dollar|euro|cup)s|inches|feet|thousand|[mb]illion|bn|lakh|crore"
    ),
    symbol_names={"%": r"per ?cent\w*", "$": "dollars?|usd", "€": "euros?|eur", "£": "pounds?|gbp"},
)
_ORDINAL = "[aiu]"
_ICELANDIC = NumberLexicon(
    values=_enumerate_values(
        "núll ein(n|s|um|a|ni|nar|u)?|eitt|fyrst# tveir|tvær|tvö|tvo|tveim(ur)?|tveggja|tvisvar|annar|annað"
        "|annan|annars|annarr[ai]|önnur|öðrum?|aðra þrír|þrjár?|þrjú|þrem(ur)?|þriggja|þrisvar|þriðj?# "
        "fjór(ir|ar?|um)|fjögur|fjög?urra|fjögra|fjórð# fimm(t#)? sex|sjött# sjö(und#)? átta|áttund# "
        "níu(nd#)? tíu(nd#)? ellefu|elleft# tólf(t#)?|hádegi[ðs]? þrettán(d#)? fjórtán(d#)? fimmtán(d#)? "
        "sextán(d#)? sautján(d#)? átján(d#)? nítján(d#)? tuttugu(stu)?|tuttugast#|tvítug\\w* "
        "þrjátíu|þrítug\\w* fjörutíu|fertug\\w* fimmtíu|fimmtug\\w* sextíu|sextug\\w* sjötíu|sjötug\\w* "
        "áttatíu|áttræð\\w* níutíu|níræð\\w* hundr[au]ð\\w* þúsund milljón\\w* millj[aö]rð\\w*".replace(
            "#", _ORDINAL
        )
    ),
    conjunction="og",
    labels=(
        r"v|útg|(útgáf|kafl|köfl|grein|málsgrein|ákvæð|regl|tafl|töfl|mynd|herberg|reikning|vistf)\w{0,6}"
        r"|gr|lið(ur|i|um)?|\w*númer(ið)?|nr|bls|kt|isbn|ip|§"
    ),
    version_words=r"útgáf\w+|uppfær\w+",
    time_prepositions="kl|klukkan",
    afternoon_words=r"síðdegis|\w*kvöld\w*|eftir hádegi|e\.h",
    units=(
        r"[kcm]?m|[km]?g|[mdc]?l|[kmgt](b|wh?|hz)|kr|isk|usd|eur|manns|eintök\w*"
        r"|(krón|dal|döl|dollar|evr|pund|tonn|metr|kíló|lítr|prósent|þúsund|millj)\w*"
    ),
    symbol_names={
        "%": r"prósent\w*",
        "$": r"(bandaríkja)?(dal|döl|dollar|dollur)\w*|usd",
        "€": r"evr(a|u|ur|um|a?na)|eur",
        "£": r"(sterlings)?pund\w*|gbp",
    },
)
_LEXICONS = {"en": _ENGLISH, "is": _ICELANDIC}


def get_number_lexicon(language: str) -> NumberLexicon:
    return _LEXICONS.get(language) or NumberLexicon()


def has_word(pattern: str, text: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", text.lower()) is not None


def count_spelled_values(text: str, language: str) -> Counter[int]:
    """The values that `text` spells out, such as 205 for "two hundred and five"."""
    values: Counter[int] = Counter()
    conjunction = get_number_lexicon(language).conjunction
    # The terms of the current number, in descending order.
    terms: list[int] = []
    for word in (*_WORD.findall(text.lower()), "."):
        value = _get_word_value(word, language)
        if value is None and re.fullmatch(conjunction, word):
            continue
        if value is not None and value >= 100 and terms and terms[-1] < value:
            multiplier = sum(term for term in terms if term < value)
            terms = [*(term for term in terms if term >= value), multiplier * value]
            continue
        is_continuation = value and terms and terms[-1] >= 20 and terms[-1] % 10 ** len(str(value)) == 0
        if terms and not is_continuation:
            values[sum(terms)] += 1
            terms = []
        if value is not None:
            terms.append(value)
    return values


@lru_cache(maxsize=10_000)
def _get_word_value(word: str, language: str) -> int | None:
    values = get_number_lexicon(language).values
    return next((value for value, pattern in values.items() if re.fullmatch(pattern, word)), None)
