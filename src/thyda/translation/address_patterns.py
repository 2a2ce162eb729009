"""Pattern sources for URLs, email addresses, domains, file names and paths. Each matches at a word start."""

# A URL may contain balanced parentheses. It excludes trailing punctuation and a closing BBCode tag.
_URL_BODY = r"""(?:[^\s<>"„“”«»()\[`]|\[(?!/)|\([^\s<>()]{0,200}\))+(?<![.,;:!?'’\]*])"""
# These are recognized after any name and in upper case.
_COMMON_SUFFIXES = (
    "com|org|net|edu|gov|io|is|uk|eu|txt|md|pdf|docx?|xlsx?|csv|tsv|json|toml|ya?ml|xml|html?|css|js|py|sh|exe"
    "|zip|gz|png|jpe?g|svg|mp[34]"
)
# Words that follow a period in abbreviations ("millj.kr."), or where a space is missing.
_NON_SUFFIXES = "kr|klst|stj|fl|frv|the|and|but|that|this|then|they|he|she|we|og|en|að"
# Words that slashes join in prose.
_ALTERNATIVES = "and|or|he|she|they|him|her|his|them|yes|no|on|off|og|hann|km|kg|mg|ml|kr"
_DIRECTORY_NAMES = "src|docs|lib|bin|usr|etc|var|tmp|opt|dev|dist|tests|assets|config|scripts"
_LABEL = r"[\w-]{1,100}+"
_FILE_OR_DOMAIN = (
    rf"{_LABEL}(?:\.{_LABEL}){{0,8}}\.(?:{_COMMON_SUFFIXES}|(?<=\w\w\.)(?:{_COMMON_SUFFIXES.upper()}))\b"
    # Any other suffix needs a longer name, unlike the abbreviations "t.d." and "o.s.frv.".
    rf"|(?=[\w-]{{3}}|\w\w\.\w\w)(?=[\d_-]{{0,100}}+[^\W\d_]){_LABEL}(?:\.{_LABEL}){{0,8}}"
    rf"\.(?!(?:{_NON_SUFFIXES})\b(?<!\.co\.kr))(?:[a-z][a-z0-9]{{1,11}}|(?<=\w{{3}}\.)[ch]|7z)\b"
)
_SEGMENT = r"[\w.@+-]{1,100}+"
_LOWERCASE_SEGMENT = rf"(?!(?:{_ALTERNATIVES})\b)[a-z][a-z0-9_-]{{1,100}}+"
_WINDOWS_WORD = r"""[^\s\\/:*?"<>|„“”,;]{1,100}"""
# A directory's name may contain spaces. The last name may only if its words are capitalized.
_WINDOWS_TAIL = (
    rf"(?:{_WINDOWS_WORD}+(?:(?<![.!]) {_WINDOWS_WORD}+){{0,4}}\\){{0,50}}"
    rf"(?:(?:[A-Z]\w{{0,100}}+ (?=[A-Z]\w)){{0,3}}{_WINDOWS_WORD}(?<![.!')’\]])(?: \(x86\))?)?"
)
ADDRESS_PATTERNS = (
    rf"(?:[A-Za-z][\w+]{{1,15}}://|www\.|mailto:){_URL_BODY}",
    r"[\w.+-]{1,100}+@[\w-]++(?:\.[\w-]++)+",
    # Windows paths: absolute, network, explicitly relative, and relative unless the backslash is an escape.
    rf"(?:[A-Za-z]:|\\|\.\.?|{_SEGMENT}(?=\\(?![nrt])\w|\\\w{{1,100}}+\.[a-z]))\\{_WINDOWS_TAIL}",
    # Absolute and explicitly relative paths.
    rf"(?:~|\.\.?|[A-Za-z]:)/{_URL_BODY}|/[\w.-]++/{_URL_BODY}|/(?:{_DIRECTORY_NAMES}|home)\b/?",
    # A domain or a file name, with any directories before it and any port or path after it.
    rf"/?(?:{_SEGMENT}/){{0,20}}(?:{_FILE_OR_DOMAIN})(?::\d{{1,5}}\b)?(?:(?:/|[?#](?=\w)){_URL_BODY})?",
    # Other relative paths, which need more evidence than "and/or" and "km/h" give.
    rf"(?:{_DIRECTORY_NAMES}|\.[a-z]{{2,30}})/{_URL_BODY}",
    rf"{_LOWERCASE_SEGMENT}(?:/{_LOWERCASE_SEGMENT}){{2,20}}+/?(?!\w)",
    # Dotfiles, suffixes and globs.
    r"(?:\*|(?<![^\s(\"“„]))\.[a-z][a-z0-9]{1,30}+(?:\.[a-z]{1,30}+){0,3}(?!\w)",
)
