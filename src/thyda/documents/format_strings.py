"""The placeholders of format strings, as pattern sources for composition."""

_NUMBER_OR_STAR = r"(?:\d{1,4}|\*(?:\d{1,2}\$)?)"
# What follows the % and the argument: flags, width, precision, length and conversion, in C, Python, Go, Java,
# Objective-C and strftime.
CONVERSION = (
    rf"[-+#0'_^,]{{0,4}}{_NUMBER_OR_STAR}?(?:\.{_NUMBER_OR_STAR}?(?=[A-Za-z]))?"
    r"(?:hh?|ll?|I32|I64|[qLjzZtEO]|:{1,3}(?=z))?(?:[A-Za-z@]|<PRI\w{1,12}>)"
)
# Named and numbered conversions, and Qt's, Windows' and Apple's markers. They may be reordered.
NAMED_CONVERSION = (
    rf"%(?:\([\w .-]{{1,100}}\)|\d{{1,2}}\$|\[\d{{1,2}}\]|<(?!PRI)\w{{1,100}}>){CONVERSION}"
    r"|%#@\w{1,100}@|%\d{1,2}![\w.*#-]{1,10}!|%L?\d{1,2}(?!\w|\.\d)"
)
BRACE_FIELD = r"\{[\w.\[\]]*+(?:[:!,](?:[^{}\n]|\{\w{0,40}\}){0,100}+)?\}"
