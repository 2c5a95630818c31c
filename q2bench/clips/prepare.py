"""From a folder of videos to a clip set."""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from q2bench.clips.contact_sheet import write_contact_sheet
from q2bench.clips.decode import SkippedClip, decode, find_videos
from q2bench.clips.store import ClipSet, DecodedClip, clip_set_path, open_clip_set, write_clip_set
from q2bench.config import BUILT_IN_BACKGROUNDS
from q2bench.errors import InputError, located
from q2bench.names import HELD_OUT, check_name, fold

MAX_DECODERS = 16
CAUSES_SHOWN = 10


@dataclass(frozen=True)
class Prepared:
    name: str
    path: Path
    contact_sheet: Path
    clips: ClipSet
    held_out: ClipSet | None
    skipped: list[SkippedClip]
    earlier: Path | None
    """Where a different set of the same name has gone."""


def prepare_clip_set(
    videos: Path,
    out: Path,
    name: str | None = None,
    size: int = 84,
    max_clips: int | None = None,
    max_frames: int | None = None,
    held_out: float = 0,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Prepared:
    """An earlier set of the same name stays whole until the new one replaces it."""
    if not 0 <= held_out < 1:
        raise InputError(f"--held-out {held_out:g}: give a fraction from 0 to below 1, such as 0.2 for a fifth.")
    files = find_videos(videos)
    name = _clip_set_name(name, videos)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{name}.", dir=out) as scratch:

        def decode_file(index: int) -> DecodedClip | SkippedClip:
            label = os.fsencode(files[index].relative_to(videos)).decode(errors="replace")
            return decode(files[index], label, Path(scratch, str(index)), size, max_frames)

        clips, skipped = _decode_until(max_clips or len(files), len(files), decode_file, on_progress)
        if not clips:
            causes = [f"{clip.name}: {clip.cause}" for clip in skipped[:CAUSES_SHOWN]]
            raise InputError(
                "\n  ".join([f"{videos}: none of its {len(files)} videos decodes. Fetch them again.", *causes])
            )
        write_clip_set(
            clip_set_path(Path(scratch), name),
            clips,
            _choose_held_out(clips, held_out),
            {"size": size, "max_frames": max_frames},
        )
        clip_set = open_clip_set(Path(scratch), name)
        held_out_set = open_clip_set(Path(scratch), name + HELD_OUT) if held_out else None
        earlier = _keep_earlier_set(out, name, clip_set.hash)
        path = clip_set_path(Path(scratch), name).replace(clip_set_path(out, name))
    write_contact_sheet(clip_set, path.with_suffix(".png"))
    return Prepared(name, path, path.with_suffix(".png"), clip_set, held_out_set, skipped, earlier)


def _choose_held_out(clips: list[DecodedClip], fraction: float) -> set[str]:
    """The sources with the lowest hashes: a draw that ignores names, and keeps a clip's copies together."""
    if not fraction:
        return set()
    hashes = sorted({clip.sha256 for clip in clips})
    if len(hashes) < 2:
        raise InputError("--held-out splits by clip, and there is only one. Add clips, or cut this one into several.")
    return set(hashes[: min(max(round(fraction * len(hashes)), 1), len(hashes) - 1)])


def _keep_earlier_set(out: Path, name: str, new_hash: str) -> Path | None:
    """Runs that began on it can go on with no other, and its videos may be gone."""
    try:
        earlier_hash = open_clip_set(out, name).hash
    except InputError:
        return None
    if earlier_hash == new_hash:
        return None
    attic = out / ".superseded" / earlier_hash[:12]
    attic.mkdir(parents=True, exist_ok=True)
    return clip_set_path(out, name).replace(clip_set_path(attic, name))


def _clip_set_name(given: str | None, videos: Path) -> str:
    # Not `resolve`: Kinetics' class folders are often links, and the link's name is the one that is meant.
    name = (given or Path(os.path.abspath(videos)).name).replace(" ", "_")  # noqa: PTH100
    with located("--name" if given else f"{videos} (choose another name with --name)"):
        if fold(name) in BUILT_IN_BACKGROUNDS:
            raise InputError(f"'{name}' is a built-in background, so a clip set cannot have that name.")
        return check_name(name)


def _decode_until(
    wanted: int,
    available: int,
    decode_file: Callable[[int], DecodedClip | SkippedClip],
    on_progress: Callable[[int, int], None],
) -> tuple[list[DecodedClip], list[SkippedClip]]:
    """The first `wanted` usable clips, in order. Threads suffice, since OpenCV releases the interpreter lock."""
    clips: list[DecodedClip] = []
    skipped: list[SkippedClip] = []
    with ThreadPoolExecutor(min(MAX_DECODERS, os.cpu_count() or 1)) as pool:
        while batch := range(len(clips) + len(skipped), min(available, wanted + len(skipped))):
            on_progress(batch.start, batch.stop)
            for result in pool.map(decode_file, batch):
                if isinstance(result, DecodedClip):
                    clips.append(result)
                else:
                    skipped.append(result)
                on_progress(len(clips) + len(skipped), batch.stop)
    return clips, skipped
