"""A picture of a clip set, for a person to check before training on it."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from q2bench.clips.store import ClipSet
from q2bench.files import written_aside

ROWS, COLUMNS = 24, 8
LABEL_LENGTH = 32


def write_contact_sheet(clips: ClipSet, path: Path) -> None:
    """A row for each of up to ROWS clips, spread over the set; in a row, frames spread over the clip."""
    shown = _spread(len(clips), min(ROWS, len(clips)))
    picture = np.vstack([np.hstack(list(clips.clip(index)[_spread(clips.lengths[index], COLUMNS)])) for index in shown])
    figure = Figure(figsize=(COLUMNS * 1.2, len(shown) * 1.2))
    axes = figure.subplots()
    axes.imshow(picture, extent=(0, COLUMNS, len(shown), 0))
    labels = [f"{clips.names[index][-LABEL_LENGTH:]}\n{clips.lengths[index]:,} frames" for index in shown]
    axes.set_yticks(np.arange(len(shown)) + 0.5, labels, fontsize=9, parse_math=False)
    axes.set_xticks([])
    axes.set_title(f"{len(shown)} of {len(clips):,} clips, each from its first frame to its last", fontsize=10)
    with written_aside(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A file's name may be in any script.
        figure.savefig(draft, format="png", dpi=110, bbox_inches="tight")


def _spread(total: int, count: int) -> np.ndarray:
    return np.linspace(0, total - 1, count).round().astype(int)
