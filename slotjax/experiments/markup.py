"""A summary in each output format. Whatever a name holds, it stays text."""

import csv
import html
import io
import json
import re
from collections.abc import Callable
from typing import Any

from slotjax.experiments.layout import Block, Grid, Heading, blocks
from slotjax.experiments.summary import Summary

# An underscore inside a word marks nothing, and a bare address would become a link.
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # At the start of a row, these would be read as options of the line break before it.
    | {mark: f"{{{mark}}}" for mark in "[*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+@-]")


def markdown(summary: Summary) -> str:
    return "\n\n".join(map(_markdown_block, blocks(summary))) + "\n"


def latex(summary: Summary) -> str:
    """For \\input. It needs no package."""
    return "\n\n".join(map(_latex_block, blocks(summary))) + "\n"


def csv_text(summary: Summary) -> str:
    """A line for each row and measure, and for each statistic of a dataset."""
    lines = [
        {"table": table["title"], **line, "baseline": table["baseline"]}
        for table in summary["tables"]
        for line in table["scores"]
    ] + summary["datasets"]
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for line in lines for key in line}), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _csv_cell(value) for key, value in line.items()} for line in lines)
    return text.getvalue()


def json_text(summary: Summary) -> str:
    return json.dumps(summary, indent=2) + "\n"


FORMATS: dict[str, Callable[[Summary], str]] = {"md": markdown, "tex": latex, "csv": csv_text, "json": json_text}


def _markdown_block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * block.level} {_markdown_text(block.text)}"
    if not isinstance(block, Grid):
        return _markdown_text(block)
    columns = []
    for index, column in enumerate(zip(*block.rows, strict=True)):
        head, *cells = map(_markdown_text, column)
        width, is_label = max(3, *map(len, [head, *cells])), index < block.labels
        rule = "-" * width if is_label else ":".rjust(width, "-")
        columns.append([cell.ljust(width) if is_label else cell.rjust(width) for cell in (head, rule, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _markdown_text(text: str) -> str:
    # A < or > before a space opens no tag, and reads better as it is.
    escaped = re.sub(r"&|<(?! )|^>", lambda mark: html.escape(mark[0]), _one_line(text))
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", escaped)


def _latex_block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"\\{'sub' * (block.level - 1)}section*{{{_latex_text(block.text)}}}"
    if not isinstance(block, Grid):
        return _latex_text(block)
    head, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in block.rows)
    columns = ("l" * block.labels).ljust(len(block.rows[0]), "r")
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    )


def _latex_text(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def _csv_cell(value: Any) -> Any:
    """A spreadsheet runs a cell that opens like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _one_line(text: str) -> str:
    return " ".join(text.split())
