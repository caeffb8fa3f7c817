"""Adds arguments to a call and takes them away, keeping its layout."""

import ast
import re

import libcst as cst

from tf_retracing.fix.source.draft import Draft
from tf_retracing.fix.source.file import code, find, keyword_argument

LINE_LENGTH = 100
_PLAIN_STRING = re.compile(r"'([\w /.:-]*)'(?=:)")  # A dict key that can take the file's own quotes.
_EQUALS = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def without_keywords(call: cst.Call, *names: str) -> cst.Call:
    """Return a call without the keyword arguments of those names."""
    kept = [argument for argument in call.args if not (argument.keyword and argument.keyword.value in names)]
    if kept and kept[-1] is not call.args[-1]:
        last = call.args[-1]
        kept[-1] = kept[-1].with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
    return call.with_changes(args=kept) if kept else cst.Call(call.func, lpar=call.lpar, rpar=call.rpar)


def with_keyword(draft: Draft, call: cst.Call, name: str, text: str, column: int) -> cst.Call:
    """Return a call with the keyword argument `name` set to the expression `text`.

    `column` is where the call starts. A value that would make the line too long is spread over several lines.
    """
    module = draft.file.module
    if column + len(code(call).splitlines()[-1] + name + text) > LINE_LENGTH:
        literal = ast.parse(text, mode="eval").body
        lines = _spread(literal, module.default_indent, LINE_LENGTH - column, force=True)
        text = module.default_newline.join(lines)
    quotes = [string.quote[0] for string in find(module, cst.SimpleString)]
    if quotes.count('"') > quotes.count("'"):
        text = _PLAIN_STRING.sub(r'"\1"', text)
    value = draft.expression(text)
    if existing := keyword_argument(call, name):
        return call.with_deep_changes(existing, value=value)
    return _appended(call, cst.Arg(value, cst.Name(name), _EQUALS))


def _appended(call: cst.Call, new: cst.Arg) -> cst.Call:
    """Return a call with one more argument, on a line of its own if the others are. Comments don't move."""
    if not call.args:
        return call.with_changes(args=[new])
    *others, last = call.args
    opening = call.whitespace_before_args
    closing = last.comma.whitespace_after if isinstance(last.comma, cst.Comma) else last.whitespace_after_arg
    comma = cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))
    if isinstance(closing, cst.ParenthesizedWhitespace):
        indent = opening if isinstance(opening, cst.ParenthesizedWhitespace) else closing
        comma = cst.Comma(whitespace_after=closing.with_changes(last_line=indent.last_line))
        plain = closing.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])
        new = new.with_changes(comma=cst.Comma(whitespace_after=plain))
    last = last.with_changes(comma=comma, whitespace_after_arg=cst.SimpleWhitespace(""))
    return call.with_changes(args=[*others, last, new])


def _spread(node: ast.expr, indent: str, width: int, *, force: bool = False) -> list[str]:
    """Return the lines of a list, a tuple or a dict, with an item on each unless it all fits `width`."""
    text = ast.unparse(node)
    if not isinstance(node, ast.List | ast.Tuple | ast.Dict) or (len(text) <= width and not force):
        return [text]
    if isinstance(node, ast.Dict):
        keys, items = [f"{ast.unparse(key)}: " for key in node.keys if key], node.values
    else:
        keys, items = [""] * len(node.elts), node.elts
    lines = [text[0]]
    for key, item in zip(keys, items, strict=True):
        inner = _spread(item, indent, width - len(indent + key) - 1)
        inner[0] = key + inner[0]
        inner[-1] += ","
        lines += [indent + line for line in inner]
    return [*lines, text[-1]]
