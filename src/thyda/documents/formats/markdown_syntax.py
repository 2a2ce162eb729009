"""The Markdown parser: CommonMark and GFM, with math, admonitions, footnotes and definition lists."""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote.index import footnote_def

from thyda.documents.formats.html_scopes import CODE_REASON, MATH_REASON
from thyda.documents.formats.html_tokens import MASK, TEMPLATE_TAG
from thyda.errors import ThydaError

# A list counts as two levels: the list and its item.
MAX_MARKDOWN_DEPTH = 64
InlineRule = Callable[[StateInline, bool], bool]

# Each alternative stops at the next opening delimiter, so a scan is linear.
_OPAQUE_BLOCK = re.compile(
    r"""(?:
      \$\$ (?:(?!\$\$).)*+ \$\$ (?:[ ]*(?:\([^()\n]*\)|\{[^{}\n]*\}))?
    | \\\[ [ \t]*\n (?:(?!\\\]|\n[ \t>]*+\\\[).)*+ \\\]
    | \\begin\{(?P<name>(?:equation|align|alignat|flalign|gather|multline|eqnarray|displaymath)\*?)\}
      (?:(?!\\(?:begin|end)\{(?P=name)\}).)*+ \\end\{(?P=name)\}
    | (?P<code>\{%-?[ ]*highlight\b) (?:(?!\{%-?[ ]*(?:end)?highlight\b).)*+ \{%-?[ ]*endhighlight[ ]*-?%\}
    ) [ \t]*$""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# The body of `:::` is ordinary Markdown. That of `!!!`, `???` and the tab marker `===` is indented.
_ADMONITION = re.compile(
    r"""
      :{3,}+ [ ]*+ (?: [\w-]++ (?: \[(?P<bracketed>.*)\] | [ ]++(?P<trailing>[^{\s].*) ) )? .*
    | (?P<indented>(?:!!!|\?\?\?\+?)(?=[ ]*\w)|===[+!]?(?=[ ]+"))
      (?: [^"]*+ "(?P<quoted>.*)" | [ ]*+ [\w-]++ [ ]++ (?!inline\b) (?P<unquoted>.+) )? .*
    """,
    re.VERBOSE,
)
_INLINE_EXTENSION = re.compile(
    r"""
      (?P<math>
        \$\$ (?:\\.|[^$\\])++ \$\$
      | \$` [^`]++ `\$
      # As in Pandoc, whitespace inside or a digit after the delimiters indicates currency.
      | (?<![0-9$]) \$(?!\s) (?:\\.|[^$\\`])++ (?<!\s)\$ (?![0-9])
      )
    | (?P<latex> \\\( (?:\\[^()]|[^\\])++ \\\) | \\\[ (?:\\[^\[\]]|[^\\])++ \\\] )
    | (?P<footnote> \[\^ [^\[\]\s]++ \] (?!\() )
    | (?P<atom> \[\[ [^\[\]\n]++ \]\] (?![(\[]) | ^\[TOC\]$ )
    | (?P<marker> ^\[[ xX]\][ \t]+ | ^\[![a-zA-Z][\w-]*+\][+-]?(?![(\[])[ \t]* )
    | (?P<attributes> \{ :?[ ]*+ (?:[\#.][^\W\d]|[\w-]++=) [^{}\n]*+ \} )
    """,
    re.VERBOSE | re.DOTALL,
)
_EXPRESSION = re.compile(r"\{\{[^{}\r\n]*+\}\}")
# Distinguishes a formula from prose in escaped brackets.
_FORMULA = re.compile(r"\\[a-zA-Z]|[=^_]|^\s*[a-zA-Z]\s*$")


class _Parser(MarkdownIt):
    """Disables link normalization and validation."""

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link

    def validateLink(self, url: str) -> bool:
        return True


def create_depth_error() -> ThydaError:
    return ThydaError(f"Markdown is nested deeper than the limit of {MAX_MARKDOWN_DEPTH} levels")


def mask_expressions(text: str) -> str:
    """Site generators expand `{{ a | b }}` first, so it ends no link destination or table cell."""
    return _EXPRESSION.sub(lambda match: match[0].replace(" ", MASK).replace("|", MASK), text)


def parse_blocks(text: str, environment: dict[str, Any]) -> list[Token]:
    """The block tokens, without children. The link reference definitions are stored in `environment`."""
    return _get_parser().parse(text, environment)


def parse_inline(text: str, environment: dict[str, Any]) -> list[Token]:
    """Tokens whose length cannot be derived from their content have their offsets in `meta["span"]`."""
    return _get_parser().inline.parse(mask_expressions(text), _get_parser(), environment, [])


@cache
def _get_parser() -> MarkdownIt:
    # Past `maxNesting` the library skips text silently, so the depth checks must trigger first.
    parser = _Parser("commonmark", {"maxNesting": MAX_MARKDOWN_DEPTH + 4})
    parser.enable(["table", "strikethrough"]).disable(["inline", "text_join"]).use(deflist_plugin)
    interrupted = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "depth", _check_block_depth)
    parser.block.ruler.before("table", "opaque_block", _parse_opaque_block, {"alt": interrupted})
    parser.block.ruler.before("table", "admonition", _parse_admonition, {"alt": interrupted})
    parser.block.ruler.before("reference", "footnote", footnote_def, {"alt": ["paragraph", "reference"]})
    parser.inline.ruler.before("escape", "extension", _record_span(_parse_extension))
    parser.inline.ruler.at("backticks", _record_span(rules_inline.backtick))
    for name in ("escape", "link", "image", "autolink", "html_inline", "entity"):
        parser.inline.ruler.at(name, _record_span(getattr(rules_inline, name)))
    return parser


def _record_span(rule: InlineRule) -> InlineRule:
    """Store the offsets that `rule` consumes in its last token."""

    def apply_rule(state: StateInline, silent: bool) -> bool:
        start, token_count = state.pos, len(state.tokens)
        if state.level > MAX_MARKDOWN_DEPTH:
            raise create_depth_error()
        is_match = rule(state, silent)
        if is_match and len(state.tokens) > token_count:
            state.tokens[-1].meta["span"] = (start, state.pos)
        return is_match

    return apply_rule


def _parse_extension(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\[{<":
        return False
    if match := _INLINE_EXTENSION.match(state.src, state.pos, state.posMax):
        token_type = match.lastgroup or ""
        if token_type == "latex" and not _FORMULA.search(match[0][2:-2]):
            return False
        # In a link label, the library takes any token that starts with `[` for a nested link.
        if silent and match[0][0] == "[":
            return False
    elif match := TEMPLATE_TAG.match(state.src, state.pos, state.posMax):
        token_type = "template"
    else:
        return False
    if not silent:
        state.push(token_type, "", 0)
    state.pos = match.end()
    return True


def _check_block_depth(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    if state.level > MAX_MARKDOWN_DEPTH:
        raise create_depth_error()
    return False


def _parse_opaque_block(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    """Display math or a Liquid code listing, whose lines may look like lists or headings."""
    start = state.bMarks[line] + state.tShift[line]
    match = _OPAQUE_BLOCK.match(state.src, start, state.eMarks[end_line - 1])
    if not match or state.is_code_block(line):
        return False
    # A `$$` that ends a paragraph's formula must not open a block that extends to the next formula.
    if silent and "\n\n" in match[0]:
        return False
    if not silent:
        state.line = bisect_left(state.eMarks, match.end(), line, end_line) + 1
        state.push("opaque_block", "", 0).info = CODE_REASON if match["code"] else MATH_REASON
    return True


def _parse_admonition(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    match = _ADMONITION.match(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line])
    if not match or state.is_code_block(line):
        return False
    if silent:
        return True
    state.push("admonition_open", "p", 1)
    if title := match["bracketed"] or match["trailing"] or match["quoted"] or match["unquoted"]:
        token = state.push("inline", "", 0)
        token.content, token.map = title, [line, line + 1]
    state.push("admonition_close", "p", -1)
    state.line = line + 1
    if match["indented"]:
        indent, state.blkIndent = state.blkIndent, state.sCount[line] + 4
        state.push("admonition_body_open", "aside", 1)
        state.md.block.tokenize(state, line + 1, end_line)
        state.push("admonition_body_close", "aside", -1)
        state.blkIndent = indent
    return True
