"""Tables as CSV, Markdown and LaTeX. A label stays text in each of them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from ...lab.records.stored import Row
from .comparison.sheets import Sheet
from .sections import Shaded

_TEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def as_csv(records: Iterable[Row]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(value: object) -> object:
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula and not re.fullmatch(r"-[\d.]+", str(value)) else value

    rows = list(records)
    names = list({name: None for row in rows for name in row})
    text = io.StringIO()
    lines: list[Sequence[object]] = [names, *([row.get(name) for name in names] for row in rows)]
    csv.writer(text).writerows([inert(value) for value in line] for line in lines)
    return text.getvalue()


def as_markdown(sheet: Sheet) -> str:
    """What goes under an entry has a line of its own."""

    def entry(found: str | Shaded) -> str:
        if isinstance(found, str):
            return _markdown(found)
        parts = [
            found.name and f"{_markdown(found.name)}:",
            f"**{found.text}**" if found.best else found.text,
            *(f"({part})" for part in (found.interval, found.marks) if part),
            found.published and f"[{found.published}]",
        ]
        return " ".join(filter(None, parts))

    body = []
    for row in sheet.rows:
        body.append([*map(entry, row)])
        for name, part in (("", "beside"), ("  seeds", "seeds")):
            if any(below := [getattr(found, part, "") for found in row[1:]]):
                body.append([name, *below])
    header = [*map(_markdown, sheet.header)]
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * (w - 1) + ("-" if n < sheet.labels else ":") for n, w in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (
            cell.ljust(width) if place < sheet.labels else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(cells, widths, strict=True))
        )
        return f"| {' | '.join(padded)} |"

    table = "\n".join(map(line, [header, rule, *body]))
    return f"**{_markdown(sheet.title)}**\n\n{table}\n\n{_markdown(' '.join(sheet.notes))}\n"


def as_latex(sheet: Sheet) -> str:
    """A float that needs the packages booktabs and graphicx. It shrinks to the line's width."""

    def number(text: str) -> str:
        return re.sub(r"(?<!e)-", "$-$", text)

    def entry(found: str | Shaded) -> str:
        if isinstance(found, str):
            return _latex(found)
        text = rf"\textbf{{{number(found.text)}}}" if found.best else number(found.text)
        text += found.marks and rf"\textsuperscript{{{found.marks}}}"
        text += found.interval and rf"\,{{\scriptsize({number(found.interval)})}}"
        lines = [found.published and f"[{found.published}]", found.beside]
        below = [
            rf"{{\scriptsize {line}}}" for line in (_latex(found.name), *map(number, lines)) if line
        ]
        stacked = r"\\".join([text, *below])
        return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}" if below else text

    def line(cells: Iterable[str | Shaded]) -> str:
        return " & ".join(map(entry, cells)) + r" \\"

    columns = "l" * sheet.labels + "r" * (len(sheet.header) - sheet.labels)
    caption = _latex(" ".join([f"{sheet.title}.", *sheet.notes]))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{caption}}}\label{{tab:{sheet.name}}}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(sheet.header)),
            *(text for group in sheet.groups for text in (r"\midrule", *map(line, group))),
            *(r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""),
        ]
    )


def latex_document(tables: Iterable[str]) -> str:
    preamble = "\\documentclass{article}\n\\usepackage[margin=2cm]{geometry}\n"
    preamble += "\\usepackage{booktabs,graphicx}\n\\begin{document}\n"
    # LaTeX holds only so many floats that are waiting for a place.
    body = "".join(text + "\\clearpage\n" * (n % 8 == 0) for n, text in enumerate(tables, 1))
    return f"{preamble}{body}\\end{{document}}\n"


def _markdown(text: str) -> str:
    """An underscore inside a word is no emphasis, and method names are full of them."""
    one_line = " ".join(text.split())
    return re.sub(r"[\\`*<>|\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", lambda m: "\\" + m[0], one_line)


def _latex(text: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return "".join(_TEX.get(character, character) for character in printable)
