"""Language profiles: all language-specific data, with generic defaults for unlisted languages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from typing import Literal

from thyda.errors import ThydaError


def _split_words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


@dataclass(frozen=True)
class NumberStyle:
    # Empty if unknown, so that both a point and a comma are accepted.
    decimal_mark: str = ""
    # Patterns for number words: `small[n - 1]` for the value n, and `words` for all other values.
    small: tuple[str, ...] = ()
    words: str = ""
    # Patterns for the words that multiply the number before them.
    scales: Mapping[str, int] = field(default_factory=dict)
    # Patterns for the units that translators convert, with the factors to metric ones.
    units: Mapping[str, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Damage:
    """Corruption that OCR, PDF extraction and wrong code pages cause in a language's text."""

    # Letters that get dropped, each with a pattern for common words from which it is missing.
    lost_letters: Mapping[str, str] = field(default_factory=dict)
    # A pattern for words that suggest such a loss, in a text that has none of those letters.
    lost_letter_traces: str = ""
    # Maps each letter of the wrong code page to the intended letter.
    misread_letters: Mapping[str, str] = field(default_factory=dict)
    # Patterns for lower-cased words with such letters: certainly misdecoded, and correctly spelt foreign.
    surely_misread: str = ""
    rightly_foreign: str = ""
    # Words that may follow a suspended hyphen: "inn- og útflutningur".
    after_hanging_hyphen: tuple[str, ...] = ()
    # Prefixes that keep their hyphen: "well-known".
    hyphenated_prefixes: tuple[str, ...] = ()
    # Whether compounds are written as one word, so that two known words may be one hyphenated compound.
    closed_compounds: bool = False


@dataclass(frozen=True)
class Language:
    code: str
    english_name: str = ""
    three_letter_code: str = ""
    # ASCII transliterations of the language's non-ASCII letters.
    plain_spellings: Mapping[str, str] = field(default_factory=dict)
    alphabet: str = ""
    # The alphabet's script, as Unicode names it.
    script: str = ""
    # Text length in characters, relative to English.
    length: float = 1.0
    quotes: tuple[str, str] = ("“", "”")
    # The quotation marks written in translations. With None, the model's output is kept.
    written_quotes: tuple[str, str] | None = None
    # For stemming: the suffixes of lemmas, and the suffixes of inflected forms.
    inflections: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())
    # For language identification: frequent words that related languages lack.
    telltale_words: tuple[str, ...] = ()
    # Words that often follow a dash and are seldom the end of a longer word.
    function_words: tuple[str, ...] = ()
    # Words that never end a complete sentence.
    opening_words: tuple[str, ...] = ()
    # Languages that CLD2 confuses with this one, each with a pattern that must match to confirm its result.
    lookalikes: Mapping[str, str] = field(default_factory=dict)
    # For lemmatization: (suffix, replacement) rules, tried in order.
    endings: tuple[tuple[str, str], ...] = ()
    numbers: NumberStyle = field(default_factory=NumberStyle)
    damage: Damage = field(default_factory=Damage)
    # The implementation of each analysis. "mideind" (`tokenizer`) and "islenska" support only Icelandic.
    sentence_splitter: Literal["sentencex", "mideind"] = "sentencex"
    word_tokenizer: Literal["spacy", "mideind"] = "spacy"
    lemmatizer: Literal["endings", "islenska"] = "endings"

    @property
    def name(self) -> str:
        """The English name, from the profile or from CLD2 if it is installed, or else the code."""
        return self.english_name or (get_cld2_names().get(self.code, self.code) if has_cld2() else self.code)


ENGLISH = Language(
    "en",
    "English",
    "eng",
    alphabet="abcdefghijklmnopqrstuvwxyz",
    script="Latin",
    # As news agencies and most keyboards write them.
    written_quotes=('"', '"'),
    inflections=(("y",), _split_words("s es ies")),
    telltale_words=_split_words(
        "the and that with this from which you your have been were they would said his"
    ),
    function_words=_split_words(
        "a an the and or but of to in on at for from with by as is are was were has have had it he she we "
        "they you that this which who what where when not if so too one"
    ),
    opening_words=_split_words(
        "a an the and or but of their its whose than to in on at for from with by as is was are"
    ),
    endings=(
        *(
            ("ies", "y"),
            ("ied", "y"),
            ("s", ""),
            ("es", ""),
            ("ed", "e"),
            ("ed", ""),
            ("ing", "e"),
            ("ing", ""),
        ),
        *((letter * 2 + ending, letter) for letter in "bdglmnprt" for ending in ("ed", "ing")),
        *(("ily", "y"), ("ly", ""), ("est", "e"), ("est", "")),
    ),
    lookalikes={"sco": r"\b(?:nae|frae|tae|wis|dinnae)\b"},
    numbers=NumberStyle(
        ".",
        small=_split_words(
            "one|first|once|single|an? two|second|twice|double|both|couple|fortnight "
            "three|third|triple|thrice "
            "four|fourth five|fifth six|sixth seven|seventh eight|eighth nine|ninth ten|tenth|decade "
            "eleven|eleventh twelve|twelfth|dozen|noon|midday|midnight"
        ),
        words=(
            "zero|(thir|fif|four|six|seven|eigh|nine)teen(th)?"
            "|(twen|thir|for|fif|six|seven|eigh|nine)t(y|ies|ieth)"
            "|(hundred|thousand|million|billion|dozen|decade|lakh|crore)s?"
            "|half|quarter|fortnight|midnight|century"
        ),
        scales={
            "k|thousand": 10**3,
            "lakhs?": 10**5,
            "m|mn|million": 10**6,
            "crores?": 10**7,
            "bn?|billion": 10**9,
            "tn|trillion": 10**12,
        },
        units={
            "miles?": (1.609,),
            "mph": (1.609, 0.447),
            "ft|feet|foot": (0.3048, 30.48),
            "inch|inches": (2.54, 25.4),
            "yards?": (0.914,),
            "lbs?|pounds?": (0.454,),
            "stone|st": (6.35,),
            "oz|ounces?": (28.35,),
            "gallons?": (3.785, 4.546),
            "acres?": (0.405, 4047),
            "cm": (10,),
        },
    ),
    damage=Damage(
        after_hanging_hyphen=_split_words("and or nor to but than vs versus through as rather und"),
        hyphenated_prefixes=_split_words(
            "anti co cross ex full half high ill long low mid multi non old part post pre pro self semi "
            "short so ultra well"
        ),
    ),
)
ICELANDIC = Language(
    "is",
    "Icelandic",
    "isl",
    plain_spellings=dict(zip("áéíóúýöðæþ", [*"aeiouyod", "ae", "th"], strict=True)),
    alphabet="aábcdðeéfghiíjklmnoópqrstuúvwxyýzþæö",
    script="Latin",
    length=1.02,
    quotes=("„", "“"),
    written_quotes=("„", "“"),
    inflections=(
        _split_words("ur a i"),
        _split_words(
            "i a u s ar ir ur um inn in ið ins ina inni inum inu innar num sins urinn an ann ans anum "
            "ana una unni unnar unum arnir irnir arnar irnar urnar anna"
        ),
    ),
    telltale_words=_split_words(
        "að það ekki með því þar þess þegar þetta þú þeir þá hefur voru eða frá eftir ég"
    ),
    function_words=_split_words(
        "og eða en að á í sem er var við með til af frá fyrir ef það þar þegar hann hún"
    ),
    opening_words=_split_words("og eða en sem ef þegar að á í til frá um með af við fyrir er var"),
    lookalikes={
        "en": r"^[^áéíóúýþæöð]*$|\b(?:the|and|of|to|is|was|in|for|with|that)\b",
        "fo": r"ø|\b(?:at|ikki|sum|eisini|hevur|tað|fyri|vit|teir|eg|hetta|tá|tí|tú)\b",
        **dict.fromkeys(("da", "no", "nn", "sv"), r"[øåä]|\b(?:ikk?j?e|de[tn]|att?|och|jeg|har|for|som|i)\b"),
    },
    numbers=NumberStyle(
        ",",
        small=_split_words(
            r"ein(n|s|um|a|ni|nar|u|ir|ar)?|eitt|fyrst\w* tv[eæöoí]\w*"
            r"|ann(ar|að|an)\w*|önnur|öðr\w+|bæði|báð\w+ "
            r"þr(ír|jú|já|em|iggja|ið[ij]|isvar|enn|ef|í)\w* fj(ór|ögu?r)\w*|fer[nf]\w* "
            r"fimm\w* sex\w*|sjött\w* "
            r"sjö\w* átt(a|und)\w* níu\w* tíu\w*|áratug\w* ellef\w* tólf\w*|hádegi\w*|miðnætti\w*"
        ),
        words=(
            r"núll|(þrett|þrjátíu|þrítug|fjört|fjörut|fertug|sautj|átj|áttr|áttat|nítj|níræ"
            r"|tuttug|tug|hundr|þúsund"
            r"|millj|hálf|helming|áratug|aldamót|miðnætti|sólarhring)\w*|\w*fjórðung\w*"
        ),
        scales={r"þús\w*": 10**3, r"m|milljón\w*|millj": 10**6, r"ma|milljar\w*|milljör\w*": 10**9},
    ),
    damage=Damage(
        lost_letters={
            "ð": (
                "a|vi|me|ea|veri|þa|hva|hvaa|eitthva|áur|niur|aeins|meal|mean|öru|örum|arir|arar|síar|maur|sagi"
                "|hefi|höfu|ori|teki|miki|stöu|bor|þri(ja|ji|ju)|hi|ræa|viss[au]r?a|sjálfsögu|ráa|rái|ákvei"
                r"|\pL*(ákvæi|ákvörun|ráherr|mefer|greisl|svæi|síast|skilyri|mánaa|atrii|kostna[aiu]r)\pL*"
                "|ad|vid|med|eda|þad|verid|sagdi|hvad|hafdi|ádur"
            ),
            "þ": (
                "ví|ess|ess(i|u|a|um|ar|ari|ara|ir)|egar|etta|ennan|eir|eim|eirr[ai]|ær|au|annig|ann|ú|ótt"
                "|ér|ig|ín(um|a|u)|urf(a|ti|tu|i|um)|rátt|rjú|rír|rjá|remur|riggja|úsund|jónust[au]"
                r"|th(a[dð]|etta|ess\pL*|egar|ví|eir|ar|ú|á)"
            ),
        },
        lost_letter_traces=(
            r"ar|ín|itt|rá|rö|sta|ger|lei|li|þjó"
            r"|jó(ar|in|ir|inni|ina)\pL*|mi|bæi|líti|or|sjó|tí|hli|svi|yri"
            r"|ing(s|sins|menn)|rij[au]|viri|kvast|ori[an]|lii|liin|varandi|úsund\pL+"
            r"|(hef(ur|ir)?|haf(a|i|andi)|get(ur|a|i)|gat|gæti) (\pL+ )?(fengi|fundi|ná|komi"
            r"|fari|gefi|seti|unni|auki"
            r"|tala|skora|nota|starfa|spila|leiki|búi|bei|vaki|dregi|valdi|bori|boi)"
            r"|\pL*(aa|ai|ii|iu|uu|ui|öu|öi|ia|oa|eu|yi|aur|ráist|stæi)\pL*"
            r"|\pL*(ager|afer|asto|astæ|astö|viskipt|vibr|vital|vibót|vikom|stafest|regluger|niurst|ofer)\pL*"
            r"|verur|anna|ór|nokku|stó|geru|umfer|uru|vía|nean|báir|bygg|gó|\pL*(lfari|æa|boi|ýur)"
            r"|(ýsk|lisin|meal|auv|ingm|aljó|óru|ekkt|yrl|vefsí|miv|áttt|jóver|aling|strí[is]|jálf)\pL*"
            r"|(norur|suur|norvest|suvest|noraust|suaust|höfub|ákv[eö][ai])\pL*"
            r"|\pL*(ræi|síust|fera|óur|tíin|verla|stöv|skou|ræu|húsnæi|írótt|brigi|iju|góa|andsli|samykk)\pL*"
            r"|\pL*(erbólg|jölmil|ráuney|ljörum|milljara|aua|væi|uning|leitog|mefylg|feris|leisl)\pL*"
        ),
        misread_letters=dict(zip("ığşİĞŞ", "ýðþÝÐÞ", strict=True)),
        surely_misread=(
            r".*[áéíóúæ].*|[ae]ğ|eğa|viğ|meğ|hvağ|veriğ|nı(r|tt|j[au]r?)?"
            r"|ş(ağ|ess\w*|etta|ei[rm]\w*|egar|ar|arf|au|ann\w*|ennan|ing\w*|ig|itt)"
        ),
        rightly_foreign=(
            r"(?!.*[áéíóúæ])(.*([çüâîzwcq]|ş$|ş[^aeiouyıörjv]|oğ(an|lu)|ı.*ı).*|ğ.*|istanbul\w*"
            r"|şah\w*|şen\w*|ayşe\w*|paşa\w*|uğur\w*|eskişehir\w*|diyarbakır\w*|aydın\w*|topkapı\w*|muğla\w*)"
        ),
        after_hanging_hyphen=_split_words("og eða né en til sem jafnt heldur ellegar eður ásamt"),
        closed_compounds=True,
    ),
    sentence_splitter="mideind",
    word_tokenizer="mideind",
    lemmatizer="islenska",
)
PROFILES = {profile.code: profile for profile in (ENGLISH, ICELANDIC)}
# Where CLD2's codes and names differ from the current ISO 639 ones.
CLD2_CODES = {"he": "iw", "jv": "jw", "nb": "no", "fil": "tl"}
_NAME_OVERRIDES = {"nb": "Norwegian Bokmål", "nn": "Norwegian Nynorsk", "lo": "Lao", "fil": "Filipino"}


def get_language(code: str) -> Language:
    """Return the profile for a code or name such as `is`, `IS`, `isl`, `is-IS` or `Icelandic`."""
    primary_subtag = re.split("[-_]", code.strip().lower())[0]
    for profile in PROFILES.values():
        if primary_subtag in (profile.code, profile.three_letter_code, profile.name.lower()):
            return profile
    if not re.fullmatch("[a-z]{2,3}", primary_subtag):
        raise ThydaError(f"'{code}' is not a language code; use one such as en or is")
    return Language(primary_subtag)


def has_cld2() -> bool:
    """Return whether pycld2 is installed. It is in the `langid` extra, not in the base install."""
    return find_spec("pycld2") is not None


def require_cld2(purpose: str, alternative: str = "") -> None:
    """Raise a ThydaError that names `purpose` and any `alternative` if pycld2 is not installed."""
    if not has_cld2():
        install = 'run in Thyda\'s source directory: pip install ".[langid]"'
        remedy = f"{alternative}, or {install}" if alternative else install
        raise ThydaError(f"{purpose} requires pycld2, which is not installed; {remedy}")


@cache
def get_cld2_names() -> dict[str, str]:
    """Return the English name of each language that CLD2 detects, by code."""
    require_cld2("language identification")
    import pycld2

    names = {code: name for name, code in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES}
    names |= {iso_code: names[cld2_code] for iso_code, cld2_code in CLD2_CODES.items()}
    return {code: name.replace("_", " ").title() for code, name in names.items()} | _NAME_OVERRIDES
