"""A clip set: one HDF5 file with every clip's frames end to end."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

import h5py
import numpy as np

from q2bench.errors import InputError, suggest
from q2bench.files import written_aside

FORMAT_VERSION = 1


class DecodedClip(NamedTuple):
    name: str
    sha256: str
    length: int
    raw_frames: Path
    """A scratch file of its uint8 RGB frames, end to end."""


@dataclass(frozen=True)
class ClipSet:
    frames: np.ndarray
    """uint8 RGB [frames, size, size, 3], mapped from the file: every run on a machine shares one copy in memory."""
    starts: np.ndarray
    lengths: np.ndarray
    names: list[str]
    hash: str

    def __len__(self) -> int:
        return len(self.lengths)

    def clip(self, index: int) -> np.ndarray:
        return self.frames[self.starts[index] : self.starts[index] + self.lengths[index]]


def clip_set_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.h5"


def write_clip_set(path: Path, clips: Sequence[DecodedClip], options: Mapping[str, Any]) -> None:
    shape = (options["size"], options["size"], 3)
    contents = json.dumps([[(clip.sha256, clip.length) for clip in clips], options], sort_keys=True)
    with written_aside(path) as draft, h5py.File(draft, "w", locking=False) as file:
        file.attrs.update(
            format_version=FORMAT_VERSION,
            hash=hashlib.sha256(contents.encode()).hexdigest(),
            options=json.dumps(options),
        )
        file["lengths"] = [clip.length for clip in clips]
        file["source_names"] = np.array([clip.name for clip in clips], h5py.string_dtype())
        file["source_hashes"] = np.array([clip.sha256 for clip in clips], h5py.string_dtype())
        # Contiguous and uncompressed, so that it can be mapped into memory.
        frames = file.create_dataset("frames", (sum(clip.length for clip in clips), *shape), np.uint8)
        start = 0
        for clip in clips:
            frames[start : start + clip.length] = np.memmap(clip.raw_frames, np.uint8, "r", shape=(clip.length, *shape))
            start += clip.length


def open_clip_set(folder: Path, name: str) -> ClipSet:
    path = clip_set_path(folder, name)
    prepare = f"q2bench prepare-backgrounds --videos FOLDER --name {quote(name)} --out {quote(str(folder))}"
    if not path.is_file():
        others = sorted(other.stem for other in folder.glob("*.h5"))
        hint = f" {suggest(name, others)}" if others else ""
        raise InputError(f"{path}: the background '{name}' has no clip set.{hint} Make it with: {prepare}")
    try:
        # One handle for both readers, in case the set is replaced meanwhile.
        with path.open("rb") as handle, h5py.File(handle, "r") as file:
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path}: a newer Q2Bench wrote this clip set. Upgrade Q2Bench to read it.")
            frames, lengths = file["frames"], file["lengths"][()]
            if frames.id.get_offset() is None:
                raise ValueError("its frames have been compressed or chunked")
            return ClipSet(
                frames=np.memmap(handle, np.uint8, "r", frames.id.get_offset(), frames.shape),
                starts=np.cumsum(lengths) - lengths,
                lengths=lengths,
                names=list(file["source_names"].asstr()),
                hash=file.attrs["hash"],
            )
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a whole clip set ({error}). Make it again with: {prepare}") from error
