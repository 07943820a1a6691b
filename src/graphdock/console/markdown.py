"""Markdown as a tree of plain data. No markup is produced, so none can be injected: the browser builds the elements."""

from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments import token
from pygments.lexers import get_all_lexers, get_lexer_by_name

Node = str | list[Any]
"""Text, or `[tag, attributes, *children]`."""

# Some lexers take quadratic time on input that is not in their language.
_LONGEST_HIGHLIGHTED = 12_000
_DEEPEST = 24
_KINDS = (
    (token.Comment, "comment"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.String, "string"),
    (token.Number, "number"),
    (token.Name.Builtin, "builtin"),
    (token.Name.Function, "name"),
    (token.Name.Class, "name"),
    (token.Name.Decorator, "name"),
    (token.Name.Tag, "name"),
    (token.Generic.Inserted, "inserted"),
    (token.Generic.Deleted, "deleted"),
)


@cache
def _parser() -> MarkdownIt:
    # The parser drops what lies deeper than its limit, so ours has to be met first.
    options = {"html": False, "maxNesting": _DEEPEST + 2}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"])


@cache
def _languages() -> frozenset[str]:
    """Asked for any other name, Pygments searches the installed packages."""
    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


def parse(text: str) -> list[Node]:
    try:
        return _children(SyntaxTreeNode(_parser().parse(text)), 0)
    except RecursionError:
        return [["p", {}, text]]


def _children(node: SyntaxTreeNode, depth: int) -> list[Node]:
    if depth > _DEEPEST:
        raise RecursionError
    return [converted for child in node.children for converted in _convert(child, depth + 1)]


def _convert(node: SyntaxTreeNode, depth: int) -> list[Node]:
    match node.type:
        case "text":
            return [node.content] if node.content else []
        case "softbreak" | "hardbreak":
            return [["br", {}]]
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            language = "".join(node.info.split()[:1]).lower()[:40]
            return [["pre", {"language": language}, *_highlight(node.content.removesuffix("\n"), language)]]
        case "image":
            return [["img", {"src": node.attrs["src"], "alt": node.content}]]
        case _ if node.type == "inline" or node.hidden:
            return _children(node, depth)
    attributes: dict[str, str] = {
        name: str(node.attrs[name]) for name in ("href", "start") if name in node.attrs
    }
    if alignment := node.attrs.get("style"):
        attributes["class"] = str(alignment).replace("text-align:", "align-")
    return [[node.tag, attributes, *_children(node, depth)]]


def _highlight(code: str, language: str) -> list[Node]:
    if language not in _languages() or len(code) > _LONGEST_HIGHLIGHTED:
        return [code]
    pieces = list(get_lexer_by_name(language, stripnl=False, ensurenl=False).get_tokens(code))
    # A few lexers drop or rewrite what they cannot read.
    if "".join(text for _, text in pieces) != code:
        return [code]
    nodes: list[Node] = []
    for found, text in pieces:
        if kind := next((name for parent, name in _KINDS if found in parent), None):  # type: ignore[comparison-overlap]
            nodes.append(["span", {"class": f"t-{kind}"}, text])
        elif nodes and isinstance(nodes[-1], str):
            nodes[-1] += text
        else:
            nodes.append(text)
    return nodes
