"""Finding video files and decoding one."""

import hashlib
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import cv2

from q2bench.clips.store import DecodedClip
from q2bench.errors import InputError
from q2bench.files import files_below

VIDEO_SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".wmv",
    ".flv",
    ".ogv",
    ".3gp",
    ".ts",
)

# A bad clip is listed with its cause, so FFmpeg's own complaints would only break up the progress bar.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class SkippedClip(NamedTuple):
    name: str
    cause: str


def find_videos(folder: Path) -> list[Path]:
    """The video files in and below `folder`, in the order of their names."""
    if not folder.is_dir():
        cause = "this is a file. Give the folder that holds it" if folder.exists() else "there is no such folder"
        raise InputError(f"--videos {folder}: {cause}.")
    files = files_below(folder)
    videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
    if not videos:
        kinds = Counter(path.suffix.lower() or "no suffix" for path in files).most_common(5)
        found = ", ".join(f"{count} × {kind}" for kind, count in kinds) or "no files"
        raise InputError(
            f"{folder} holds no video (found: {found}). Give a folder of {', '.join(VIDEO_SUFFIXES)} files."
        )
    return videos


def decode(path: Path, name: str, raw_frames: Path, size: int, max_frames: int | None) -> DecodedClip | SkippedClip:
    """Write the clip's frames, upright and squeezed to size × size, to `raw_frames`. A header's count is ignored."""
    try:
        source = path.open("rb")
    except OSError as error:
        return SkippedClip(name, f"it cannot be read: {error.strerror}")
    with source:
        sha256 = hashlib.file_digest(source, "sha256").hexdigest()
        if source.tell() == 0:
            return SkippedClip(name, "the file is empty")
        source.seek(0)
        # Given a stream, FFmpeg cannot take a name with a colon for a protocol. Clips run in parallel, so one thread.
        capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])  # type: ignore[call-overload]
        try:
            if not capture.isOpened():
                return SkippedClip(name, "it is damaged, cut short or not a video")
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # The default differs between OpenCV's versions.
            length = _write_frames(capture, raw_frames, size, max_frames)
        finally:
            capture.release()
    if not length:
        return SkippedClip(name, "it opens but gives no frame; OpenCV may lack its codec, so convert it to H.264")
    return DecodedClip(name, sha256, length, raw_frames)


def _write_frames(capture: cv2.VideoCapture, raw_frames: Path, size: int, max_frames: int | None) -> int:
    length = 0
    with raw_frames.open("wb") as file:
        while length != max_frames:
            found, frame = capture.read()
            if not found:
                break
            file.write(
                cv2.cvtColor(cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB).data
            )
            length += 1
    return length
