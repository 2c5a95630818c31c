"""Users' names as text and nothing more: in a spreadsheet, in LaTeX, in Markdown and in a file's name."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence

MAX_SLUG_BYTES = 80
_FORMULA = re.compile(r"'*[=+\-@]")
LATEX = {letter: f"\\{letter}" for letter in "&%#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "−": "$-$",
    # After a row's end, [ and * would be read as its options.
    "[": "{[}",
    "*": "{*}",
}
_SET_BY_PDFLATEX = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßœłčšžńśğÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝŒŁČŠŽ–—’"
# pdfLaTeX has these letters in mathematics only.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
LATEX |= dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", (f"$\\{name}$" for name in _GREEK.split()), strict=True))
# As text, these may come from a bitmap (Type 3) font, which conferences refuse.
_SIGNS = r"\$ ^1 ^2 ^3 ^\circ \pm \times \mu \cdot \rightarrow"
LATEX |= dict(zip("$¹²³°±×µ·→", (f"${sign}$" for sign in _SIGNS.split()), strict=True))


def as_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Numbers in full, NaN as nothing, and an apostrophe before text that a spreadsheet would take for a formula."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return f"'{value}" if _FORMULA.match(value) else value
        return "" if isinstance(value, float) and math.isnan(value) else value

    writer = csv.writer(buffer := io.StringIO(), lineterminator="\n")
    writer.writerows([header, *(map(cell, row) for row in rows)])
    return buffer.getvalue().encode()


def from_csv(cell: str) -> str:
    """The text that `as_csv` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_latex(text: str) -> str:
    def spelled(letter: str) -> str:
        if letter in LATEX or letter.isascii() or letter in _SET_BY_PDFLATEX:
            return LATEX.get(letter, letter)
        # XeLaTeX and LuaLaTeX take any letter. pdfLaTeX would stop at it.
        return rf"\ifdefined\Umathcode {letter}\else ?\fi{{}}"

    return re.sub(r"-(?=-)", "-{}", "".join(map(spelled, text)))


def as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", text)


def slugs(names: Iterable[str]) -> dict[str, str]:
    """For each name, a part of a file's name that no other shares, whatever the letter case."""
    found: dict[str, str] = {}
    for name in names:
        slug = re.sub(r"[^\w-]+", "_", name.replace(" -> ", "-on-")).encode()[:MAX_SLUG_BYTES].decode(errors="ignore")
        while slug.casefold() in map(str.casefold, found.values()):
            slug += "_"
        found[name] = slug
    return found
