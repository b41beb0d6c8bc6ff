"""Boards as LaTeX tables, for `\\input` into a paper."""

import unicodedata

from marlrobust_bench.report.tables import WORDS, Report, Table, row_tables

HEADER = r"% From mrbench report. Needs \usepackage{booktabs,graphicx}."
FOOTNOTED = ("status", "flags", "note")
SPECIAL = {
    **{character: rf"\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "ß": r"\ss{}",
}
ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030c": "v", "\u0327": "c"}


def _character(character: str) -> str:
    """pdfLaTeX stops at a character that it has no glyph for, so any such is given by its number."""
    if character in SPECIAL or character.isascii():
        return SPECIAL.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"\{ACCENTS[marks[0]]}{{{letter}}}"
    return f"U+{ord(character):04X}"


def escaped(text: str) -> str:
    return "".join(map(_character, text)).replace("--", "-{}-")


def _number(text: str, bold: bool) -> str:
    mean, _, half = (escaped(part).replace("-", "$-$") for part in text.partition(" ± "))
    return (rf"\textbf{{{mean}}}" if bold else mean) + (rf"{{\scriptsize\,$\pm$\,{half}}}" if half else "")


def _table(table: Table, legend: list[str]) -> list[str]:
    columns = [column for column in table.columns if column not in FOOTNOTED]
    footnotes: dict[str, int] = {}
    body = []
    for cells in table.cells:
        line = dict(zip(table.columns, cells, strict=True))
        best = line.get("rank") in ("1", "1=")
        shown = {c: escaped(line[c]) if c in WORDS else _number(line[c], best and c == "overall") for c in columns}
        if remark := "; ".join(filter(None, map(line.get, FOOTNOTED))):
            shown["defense"] += rf"\textsuperscript{{{footnotes.setdefault(remark, len(footnotes) + 1)}}}"
        body.append(" & ".join(shown.values()) + r" \\")
    notes = [
        *map(escaped, [*table.remarks, *legend]),
        *(rf"\textsuperscript{{{number}}}{escaped(remark)}." for remark, number in footnotes.items()),
    ]
    return [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escaped(table.title)}.}}",
        r"\smallskip\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('l' if column in WORDS else 'r' for column in columns)}}}",
        r"\toprule",
        " & ".join(escaped(column[0].upper() + column[1:]) for column in columns) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\par\smallskip\parbox{\linewidth}{\footnotesize",
        *notes,
        "}",
        r"\end{table}",
    ]


def as_latex(report: Report) -> str:
    """The boards; or, where nothing was attacked in a way that ranks, the rows."""
    tables = report.board_tables() or list(row_tables(report.rows))
    return "\n".join([HEADER, *(line for table in tables for line in _table(table, report.legend([table]))), ""])
