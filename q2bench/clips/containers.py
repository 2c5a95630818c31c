"""Whether a video file is cut short, judged by the sizes that its container declares.

The count of frames in a header cannot tell: whole files have wrong ones too, such as any that `ffmpeg -c copy` trimmed.
"""

import os
import struct
from typing import BinaryIO

MATROSKA = b"\x1a\x45\xdf\xa3"
ZEROS_AT_END = 1024


def is_cut_short(file: BinaryIO) -> bool:
    """For MP4, QuickTime, Matroska, WebM and AVI. Streams such as MPEG-TS declare no size."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(8)
    if start.startswith(b"RIFF"):
        declared = int.from_bytes(start[4:], "little")
        return declared != 0xFFFFFFFF and declared + 8 > size
    if start.startswith(MATROSKA):
        file.seek(len(MATROSKA))
        file.seek(min(_matroska_size(file), size) + len(MATROSKA), os.SEEK_CUR)  # Past the header and the segment's id.
        return _matroska_size(file) + file.tell() > size
    return start[4:] in (b"ftyp", b"moov", b"mdat", b"wide") and _mp4_end(file, size) > size


def ends_in_zeros(file: BinaryIO) -> bool:
    """As a download does whose space was reserved and never filled."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - ZEROS_AT_END))
    return not any(file.read())


def _matroska_size(file: BinaryIO) -> int:
    """The first byte's leading zeros count the bytes that follow. All ones, which mean unknown, are given as 0."""
    first = file.read(1)
    width = 9 - int.from_bytes(first).bit_length()
    all_ones = (1 << 7 * width) - 1
    return (int.from_bytes(first + file.read(width - 1)) & all_ones) % all_ones


def _mp4_end(file: BinaryIO, size: int) -> int:
    """Where the last box of samples or of their index ends. Cameras append other data, which may look like anything."""
    position = end = 0
    while position + 16 <= size:
        file.seek(position)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16))
        length = long_length if length == 1 else length
        if length < 8:
            break
        position += length
        end = position if kind in (b"mdat", b"moov", b"moof") else end
    return end
