"""Tables as CSV, Markdown and LaTeX. A label stays text in each of them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence

from ...lab.records.stored import Row
from .comparison.tables import Entry, Grid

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


def as_markdown(grid: Grid, footnotes: Sequence[str] = ()) -> str:
    def entry(found: Entry) -> str:
        mean, spread, paper = found.words(grid.metric)
        parts = [mean, spread and f"± {spread}", found.marks and f"({found.marks})"]
        return " ".join(filter(None, [*parts, paper and f"[{paper}]"]))

    header, *body = _lines(grid, _markdown, entry)
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * (widths[0]), *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: list[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    table = "\n".join(map(line, [header, rule, *body]))
    notes = _markdown(" ".join([*grid.notes(), *footnotes]))
    return f"**{_markdown(grid.title)}**\n\n{table}\n\n{notes}\n"


def as_latex(grid: Grid, footnotes: Sequence[str] = ()) -> str:
    """A float that needs the packages booktabs and graphicx. It shrinks to the line's width."""

    def entry(found: Entry) -> str:
        mean, spread, paper = found.words(grid.metric)
        text = mean + (spread and rf"\,{{\scriptsize$\pm$\,{spread}}}")
        text += found.marks and rf"\textsuperscript{{{found.marks}}}"
        paper = re.sub(r"(?<= )-", "$-$", paper)
        return rf"\shortstack[r]{{{text}\\{{\scriptsize[{paper}]}}}}" if paper else text

    header, *body = (" & ".join(cells) + r" \\" for cells in _lines(grid, _latex, entry))
    columns = "l" + "r" * len(grid.panel.columns) + "r" * grid.has_worst
    caption = _latex(" ".join([f"{grid.title}.", *grid.notes(), *footnotes]))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{caption}}}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule"),
            *body,
            *(r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""),
        ]
    )


def latex_document(tables: Iterable[str]) -> str:
    preamble = "\\documentclass{article}\n\\usepackage[margin=2cm]{geometry}\n"
    preamble += "\\usepackage{booktabs,graphicx}\n\\begin{document}\n"
    # LaTeX holds only so many floats that are waiting for a place.
    body = "".join(text + "\\clearpage\n" * (n % 8 == 0) for n, text in enumerate(tables, 1))
    return f"{preamble}{body}\\end{{document}}\n"


def _lines(
    grid: Grid, text: Callable[[str], str], entry: Callable[[Entry], str]
) -> list[list[str]]:
    panel = grid.panel
    lines = [[*map(text, (panel.row_axis, *panel.columns)), *["worst case"] * grid.has_worst]]
    for row in panel.rows:
        found = [grid.entries.get((row, column)) for column in panel.columns]
        lines.append([text(row), *(entry(one) if one else "" for one in found)])
        if grid.has_worst:
            worst = grid.worst(row)
            lines[-1].append(f"{text(worst[0])}: {entry(worst[1])}" if worst else "")
    return lines


def _markdown(text: str) -> str:
    """An underscore inside a word is no emphasis, and method names are full of them."""
    one_line = " ".join(text.split())
    return re.sub(r"[\\`*<>|\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", lambda m: "\\" + m[0], one_line)


def _latex(text: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return "".join(_TEX.get(character, character) for character in printable)
