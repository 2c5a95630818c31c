"""Peak memory of `q2bench prepare-backgrounds` as the clips grow in number, and as one grows in length."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np


def write_video(path, length, rng):
    picture = cv2.resize(rng.integers(256, size=(6, 8, 3), dtype=np.uint8), (128, 96))
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (128, 96))
    for shift in range(length):
        writer.write(np.roll(picture, shift, axis=1))
    writer.release()


def measure(videos, clips, frames):
    with tempfile.TemporaryDirectory() as out:
        options = ["--videos", videos, "--out", out, "--name", "set", "--max-clips", str(clips)]
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, "-m", "q2bench", "prepare-backgrounds", *options], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        wall, size = time.perf_counter() - start, Path(out, "set.h5").stat().st_size
    figures = f"{size / 1e6:>9,.0f}{usage.ru_maxrss * 1024 / 1e6:>9,.0f}{wall:>8.1f}{sum(usage[:2]):>8.1f}"
    print(f"{clips:>6,}{frames:>8,}{figures}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, nargs="+", default=[50, 500, 5000])
    parser.add_argument("--frames", type=int, default=20, help="in each of those")
    parser.add_argument("--long", type=int, default=30_000, help="frames in the one long clip")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    print(f"{'clips':>6}{'frames':>8}{'set MB':>9}{'peak MB':>9}{'wall s':>8}{'CPU s':>8}")
    with tempfile.TemporaryDirectory() as many, tempfile.TemporaryDirectory() as one:
        written = 0
        for clips in sorted(options.clips):
            for index in range(written, clips):
                write_video(Path(many, f"{index}.mp4"), options.frames, rng)
            written = clips
            measure(many, clips, options.frames)
        write_video(Path(one, "long.mp4"), options.long, rng)
        measure(one, 1, options.long)


if __name__ == "__main__":
    main()
