"""Tables with a row for each word or for each sentence."""

import ast
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from slotjax.data.formats.columns import Row, choose_tags, holds_tags, sentence_of, tag_style
from slotjax.data.formats.fields import ANNOTATION_FIELDS, INTENT_FIELDS, SPLIT_FIELDS, TOKEN_FIELDS
from slotjax.data.formats.objects import in_split, read_objects
from slotjax.data.formats.sheet import WORD_FIELDS, Sheet
from slotjax.data.formats.source import Source
from slotjax.records import Example

_NUMBERING = re.compile(r"id|(sentence|sent|utterance|utt|seq|doc|document)(_?(id|idx|index|no|nr|num|number))?")
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+["]""")
_LIST = re.compile(r"""\[\s*(["'{\[(\]]|\d+(\s*,?\s*\d+)*+\s*\]$)""")
# A file of words without any sentence break is refused past this many rows.
_LONGEST_UNBROKEN = 200


def read_table(source: Source) -> Iterator[Example]:
    sheet, options = Sheet.find(source, is_csv=True), source.options
    if sheet is None:
        remedy = "Name the columns (sentence, word, tag; or text, intent), or give --text-field."
        raise source.error(1, f"found no header. {remedy}")
    rows, names = list(sheet.rows()), sheet.names
    filled = [row for row in rows if not _is_blank(row)]
    word = sheet.column(options.text_field, (*WORD_FIELDS, *TOKEN_FIELDS, "text"))
    if word is not None and filled and not any(row.cells[word].strip() for row in filled):
        raise source.error(sheet.header.line, f"the column {names[word]} is empty. Fill it, or give --text-field.")
    if word is not None and (names[word] in WORD_FIELDS or _has_single_tags(filled, word)):
        return _word_rows(sheet, rows, word)
    fields = (options.text_field, options.tags_field, options.intent_field)
    text, tags, intent = (None if at is None else names[at] for at in map(sheet.column, fields))
    named = replace(source, options=replace(options, text_field=text, tags_field=tags, intent_field=intent))
    return read_objects(named, [(row.line, dict(zip(names, _values(row.cells), strict=True))) for row in filled])


def _is_blank(row: Row) -> bool:
    return not any(map(str.strip, row.cells))


def _has_single_tags(rows: Sequence[Row], word: int) -> bool:
    """Whether a column has one tag in each cell, beside text that is mostly single words."""
    columns = [Counter(map(str.strip, column)) for column in zip(*(row.cells for row in rows), strict=True)]
    tagged = [counts for at, counts in enumerate(columns) if at != word and holds_tags(counts)]
    several = sum(len(row.cells[word].split()) > 1 for row in rows)
    return several < len(rows) / 5 and any(all(" " not in cell for cell in counts) for counts in tagged)


def _word_rows(sheet: Sheet, rows: Sequence[Row], word: int) -> Iterator[Example]:
    source, options, names, header = sheet.source, sheet.source.options, sheet.names, sheet.header.line
    filled = [row for row in rows if not _is_blank(row)]
    columns = {name: Counter(row.cells[at].strip() for row in filled) for at, name in enumerate(names) if at != word}
    tagged = {name: counts for name, counts in columns.items() if holds_tags(counts) and not options.tags_field}
    tag = sheet.column(options.tags_field, [choose_tags(source, header, tagged)] if tagged else ANNOTATION_FIELDS)
    if tag is None or tag == word:
        raise source.error(header, "no column holds tags such as O and B-city. Name it with --tags-field.")

    ids = [at for at, name in enumerate(names) if at != word and _numbers_sentences(name, filled, at)]
    ids = ids if (chosen := sheet.column(options.sentence_field)) is None else [chosen]
    sentences = list(_grouped(rows, ids, at_blanks=chosen is None and all(names[at][:3] == "doc" for at in ids)))
    intent, split = sheet.column(options.intent_field, INTENT_FIELDS), sheet.column(None, SPLIT_FIELDS)
    numbered = any(
        1 < len(counts) < len(filled) and all(map(str.isdecimal, counts))
        for name, counts in columns.items()
        if name != names[tag]
    )
    if not ids and len(sentences) == 1 and (numbered or len(filled) > _LONGEST_UNBROKEN):
        raise source.error(header, "nothing divides the sentences. Add empty rows, or give --sentence-field.")
    style = tag_style(columns[names[tag]], options.tag_names)
    for group in sentences:
        example = sentence_of(source, group, word, tag, style, _shared(sheet, group, intent))
        yield in_split(source, group[0].line, example, _shared(sheet, group, split))


def _numbers_sentences(name: str, rows: Sequence[Row], column: int) -> bool:
    """Numbers that change on every row count words, unless they never recur and their name says otherwise."""
    if not _NUMBERING.fullmatch(name):
        return False
    cells = [row.cells[column].strip() for row in rows]
    repeats = any(cell in ("", above) for above, cell in itertools.pairwise(cells))
    return repeats or (len(set(cells)) == len(cells) and name not in ("id", "seq"))


def _grouped(rows: Sequence[Row], ids: Sequence[int], at_blanks: bool) -> Iterator[list[Row]]:
    """A sentence ends where an id changes. An empty id repeats the one above."""
    group: list[Row] = []
    current = [""] * len(ids)
    for row in rows:
        name = [row.cells[at].strip() or above for at, above in zip(ids, current, strict=True)]
        if group and (name != current or (at_blanks and _is_blank(row))):
            yield group
            group = []
        current = name
        if not _is_blank(row):
            group.append(row)
    if group:
        yield group


def _shared(sheet: Sheet, group: Sequence[Row], column: int | None) -> str | None:
    """A sentence's one value in a column, on whichever of its rows it stands."""
    values = set() if column is None else {row.cells[column].strip() for row in group} - {""}
    if len(values) > 1:
        remedy = "Divide the sentences by empty rows, or give --sentence-field."
        raise sheet.source.error(group[0].line, f"one sentence has both {' and '.join(sorted(values)[:2])}. {remedy}")
    return next(iter(values), None)


def _values(cells: Sequence[str]) -> list[Any]:
    lists = [_as_list(cell.strip()) for cell in cells]
    has_offsets = any(found and not isinstance(found[0], str) for found in lists)
    return [
        (cell if has_offsets else cell.strip()) if found is None else found
        for cell, found in zip(cells, lists, strict=True)
    ]


def _as_list(cell: str) -> list[Any] | None:
    """Tools write a list into a cell as JSON, as Python, or as NumPy does, without commas."""
    if not (_LIST.match(cell) and cell.endswith("]")):
        return None
    items = _STRING.findall(cell) or re.findall(r"\d+", cell)
    if not _STRING.sub("", cell)[1:-1].strip(" \r\n0123456789"):
        cell = f"[{','.join(items)}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            return list(parse(cell))
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
    return None
