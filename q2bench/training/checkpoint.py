"""A run's checkpoint: `state.pt`, replaced in one step, and replay's frames in segments that are written once."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from q2bench.errors import InputError
from q2bench.files import written_aside
from q2bench.training.replay import Replay

FORMAT_VERSION = 1
STATE = "state.pt"
SEGMENT_BYTES = 64 * 2**20


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._segments: list[tuple[int, int]] = []
        """The frame numbers [start, stop) of each file that the last whole checkpoint uses."""

    def exists(self) -> bool:
        return (self.folder / STATE).exists()

    def save(self, state: dict[str, Any], replay: Replay) -> None:
        """Only frames added since the last save are written. Until `state.pt` is replaced, that save stays whole."""
        oldest = replay.oldest_frame
        segments = [segment for segment in self._segments if segment[1] > oldest]
        per_segment = max(1, SEGMENT_BYTES // replay.frame_bytes)
        for start in range(segments[-1][1] if segments else oldest, replay.frames_added, per_segment):
            stop = min(start + per_segment, replay.frames_added)
            with written_aside(self._segment_path(start, stop)) as draft, draft.open("wb") as file:
                np.savez(file, frames=replay.read_frames(start, stop))
            segments.append((start, stop))
        with written_aside(self.folder / STATE) as draft:
            torch.save({"format_version": FORMAT_VERSION, "segments": segments, "state": state}, draft)
        self._segments = segments
        in_use = {self.folder / STATE, *(self._segment_path(*segment) for segment in segments)}
        for stale in set(self.folder.iterdir()) - in_use:
            stale.unlink()

    def load(self, replay: Replay) -> dict[str, Any]:
        """Fill `replay` with the saved frames, and return the saved state."""
        try:
            with zipfile.ZipFile(self.folder / STATE) as archive:
                if archive.testzip():  # torch.load does not look at the checksums.
                    raise ValueError(f"{STATE} fails its checksum")
            saved = torch.load(self.folder / STATE, map_location="cpu", weights_only=True)
            if saved["format_version"] > FORMAT_VERSION:
                raise InputError(f"{self.folder}: a newer Q2Bench wrote this checkpoint. Upgrade Q2Bench to resume it.")
            self._segments = saved["segments"]
            for start, stop in self._segments:
                with np.load(self._segment_path(start, stop)) as segment:
                    replay.write_frames(start, segment["frames"])
        except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, pickle.PickleError) as error:
            raise InputError(
                f"{self.folder} is damaged ({error}). Delete it to train this run from its start."
            ) from error
        return saved["state"]

    def _segment_path(self, start: int, stop: int) -> Path:
        return self.folder / f"frames-{start}-{stop}.npz"
