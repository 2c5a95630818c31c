"""`q2bench prepare-backgrounds`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from q2bench.cli.console import console, file_errors, say
from q2bench.names import HELD_OUT, counted

CLIPS_LISTED = 20


def prepare_backgrounds(
    videos: Annotated[Path, Option(metavar="DIR", help="A folder of video clips; its subfolders are read too.")],
    name: Annotated[str | None, Option(help="The background's name in suites.", show_default="the folder's")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where clip sets are kept.")] = Path("backgrounds"),
    size: Annotated[int, Option(min=8, max=512, help="Frames are squeezed to this many pixels a side.")] = 84,
    max_clips: Annotated[int | None, Option(min=1, help="Take only the first usable clips, by name.")] = None,
    max_frames: Annotated[int | None, Option(min=1, help="Take only each clip's first frames.")] = None,
    held_out: Annotated[float, Option(metavar="FRACTION", help="Keep this share of the clips out of training.")] = 0,
) -> None:
    """Decode video clips once into a clip set, which a suite can name as a background."""
    from rich.progress import MofNCompleteColumn, Progress

    from q2bench.clips.prepare import prepare_clip_set

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with bar, file_errors("--out", out):
        task = bar.add_task("Decoding", total=None)
        prepared = prepare_clip_set(
            videos,
            out,
            name,
            size,
            max_clips,
            max_frames,
            held_out,
            lambda done, total: bar.update(task, completed=done, total=total),
        )

    clips = prepared.clips
    if len(clips) <= CLIPS_LISTED:
        for clip_name, length in zip(clips.names, clips.lengths, strict=True):
            say(f"{clip_name}: {counted(length, 'frame')}")
    for clip in prepared.skipped:
        say(f"Skipped {clip.name}: {clip.cause}.", "yellow")
    contents = (
        f"{counted(len(clips), 'clip')}, {counted(clips.lengths.sum(), 'frame')}, {clips.frames.nbytes / 1e6:,.0f} MB"
    )
    say(f"Wrote {prepared.path}: {contents}, hash {clips.hash[:12]}.")
    if prepared.held_out:
        say(f"It also holds {counted(len(prepared.held_out), 'clip')} for evaluation, as {prepared.name}{HELD_OUT}.")
    if prepared.earlier:
        say(f"It replaces a different set, which is kept as {prepared.earlier}.", "yellow")
    say(f"Look at {prepared.contact_sheet}, then list {prepared.name} among a suite's backgrounds.")
