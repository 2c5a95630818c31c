"""The verdicts on a suite's claims: as sentences, as a table and as CSV."""

from collections.abc import Iterator, Mapping

from q2bench.report.drawing.tables import Cell, Table
from q2bench.report.statistics.bootstrap import Estimate
from q2bench.report.statistics.claims import Judgement, Outcome
from q2bench.report.statistics.findings import Report
from q2bench.suite.claims import Stated

COLUMNS = [
    "claim",
    "background",
    "step",
    "verdict",
    "stated",
    "method",
    "relation",
    "other",
    "margin",
    *Estimate._fields,
]
CAPTION = (
    "Each claim with the difference in IQM that speaks most against it, and that difference's corrected 95% interval, "
    "which holds for all pairs of methods at once."
)


def sentence(judgement: Judgement, labels: Mapping[str, str]) -> str:
    claim, (pair, gap) = judgement.claim, _deciding(judgement, labels)
    parts = [
        f"{judgement.outcome.capitalize()}: {claim.in_full(labels)}",
        judgement.gaps and f"{pair.text} is {gap.text} {gap.aside}".strip(),
        judgement.remark and f"It has {judgement.remark}",
        claim.stated != Stated.BEFORE and f"It was {claim.stated}",
    ]
    return " ".join(f"{part}." for part in parts if part)


def table(report: Report) -> Table:
    def row(judgement: Judgement) -> list[Cell]:
        claim = judgement.claim
        wording = claim.wording(report.labels)
        is_decided = judgement.outcome in (Outcome.SUPPORTED, Outcome.CONTRADICTED)
        return [
            Cell(claim.name, f"({wording})") if claim.name else Cell(wording),
            Cell(judgement.outcome.value, judgement.remark and f"({judgement.remark})", bold=is_decided),
            Cell(claim.background, f"at {claim.step:,}"),
            *_deciding(judgement, report.labels),
            Cell(claim.stated.removesuffix(" its runs began"), bold=claim.stated != Stated.BEFORE),
        ]

    header = ["Claim", "Verdict", "On", "Pair", "Difference", "Stated"]
    caption = f"{CAPTION} Stated is before or after its runs began."
    return Table("claims", caption, header, list(map(row, report.claims)), starts_with_sentences=True)


def rows(report: Report) -> Iterator[tuple]:
    """One for each pair of methods in a claim."""
    for each in report.claims:
        claim = each.claim
        about = claim.name or claim.wording({}), claim.background, claim.step, each.outcome.value, claim.stated.value
        for x, y in ((x, y) for x in claim.methods for y in claim.others):
            gap = map(float, each.gaps[x, y]) if each.gaps else ("", "", "")
            yield *about, x, claim.relation.value, y, claim.margin or "", *gap


def _deciding(judgement: Judgement, labels: Mapping[str, str]) -> tuple[Cell, Cell]:
    for (x, y), gap in judgement.gaps.items():
        return Cell(f"{labels[x]} − {labels[y]}"), Cell.of(gap)
    return Cell("–"), Cell("–")
