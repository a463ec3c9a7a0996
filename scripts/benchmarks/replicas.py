"""A large run out of a small one: each rank is a real rank's files, moved to load addresses of its own.

A process's code lies in a few windows of 4 GiB. A replica gives each window another number, wherever an
address stands: in mappings, samples, registers, copied stacks, and mpiprof's records.
"""

import re
import struct
from pathlib import Path

import zstandard

COMPRESSED = 81
DATA_PLACE, FEATURE_BITS = 40, slice(72, 104)
LARGEST_BODY = 65_000


class MovableBytes:
    """Bytes that are cut where the upper half of an address stands."""

    def __init__(self, content: bytes, windows: list[int]):
        any_window = b"|".join(re.escape(packed(window)) for window in windows)
        self.parts = re.split(b"(" + any_window + b")", content)

    def moved(self, windows: dict[int, int]) -> bytes:
        parts = self.parts.copy()
        parts[1::2] = map({packed(old): packed(new) for old, new in windows.items()}.__getitem__, parts[1::2])
        return b"".join(parts)


def packed(window: int) -> bytes:
    return struct.pack("<I", window)


class PerfFile:
    """A finished perf.data that perf compressed."""

    def __init__(self, content: bytes, windows: list[int]):
        start, self.size = struct.unpack_from("<QQ", content, DATA_PLACE)
        end = start + self.size
        self.head, self.tail = content[:start], content[end:]
        self.pieces: list[MovableBytes | int] = []  # a plain record, or the size inside a compressed one
        unpacker, stream = zstandard.ZstdDecompressor().decompressobj(), []
        while start < end:
            kind, _, length = struct.unpack_from("<IHH", content, start)
            if kind == COMPRESSED:
                stream.append(unpacker.decompress(content[start + 8:start + length]))
                self.pieces.append(len(stream[-1]))
            else:
                self.pieces.append(MovableBytes(content[start:start + length], windows))
            start += length
        self.stream = MovableBytes(b"".join(stream), windows)

    def moved(self, windows: dict[int, int]) -> bytes:
        packer = zstandard.ZstdCompressor(level=1).compressobj()
        stream = memoryview(self.stream.moved(windows))
        data = bytearray()
        for piece in self.pieces:
            if isinstance(piece, MovableBytes):
                data += piece.moved(windows)
                continue
            block = packer.compress(stream[:piece]) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
            stream = stream[piece:]
            for start in range(0, len(block), LARGEST_BODY):
                body = block[start:start + LARGEST_BODY]
                data += struct.pack("<IHH", COMPRESSED, 0, 8 + len(body)) + body
        return self.around(bytes(data))

    def around(self, data: bytes) -> bytes:
        head, tail = bytearray(self.head), bytearray(self.tail)
        struct.pack_into("<Q", head, DATA_PLACE + 8, len(data))
        for feature in range(int.from_bytes(head[FEATURE_BITS], "little").bit_count()):
            offset, = struct.unpack_from("<Q", tail, 16 * feature)
            struct.pack_into("<Q", tail, 16 * feature, offset + len(data) - self.size)
        return bytes(head + data + tail)


class RealRank:
    def __init__(self, folder: Path):
        self.records = {path.name: path.read_text() for path in folder.glob("*.txt")}
        biases = re.findall(r"(?m)^load(?:\t[^\t]*){3}\t(\w{4})\w{8}\t", "".join(self.records.values()))
        self.windows = sorted({int(bias, 16) for bias in biases})
        # Stack pointers lead to the stack's window, which may be that of the code below it, or the next.
        self.windows += [window + 1 for window in self.windows if window + 1 not in self.windows]
        self.perf = PerfFile((folder / "perf.data").read_bytes(), self.windows)

    def write_replica(self, folder: Path, rank: int, size: int) -> None:
        windows = {window: window - 0x2000 - 3 * rank for window in self.windows}
        folder.mkdir(parents=True)
        (folder / "perf.data").write_bytes(self.perf.moved(windows))
        for name, text in self.records.items():
            for old, new in windows.items():
                text = re.sub(rf"\t{old:x}(?=[0-9a-f]{{8}}\t)", f"\t{new:x}", text)
            text = re.sub(r"(?m)^rank\t\d+", f"rank\t{rank}", resized(text, size))
            (folder / name).write_text(re.sub(r"(?m)^host\t.*", f"host\tnode{rank // 64:03}", text))


def resized(record: str, size: int) -> str:
    return re.sub(r"(?m)^(size|world-size)\t\d+", rf"\1\t{size}", record)


def rank_folder(run: Path, rank: int) -> Path:
    return run / "ranks" / str(rank // 1000) / str(rank)


def replicate(run: Path, size: int) -> Path:
    """Rank r of the result is a replica of rank r modulo the run's size."""
    large = run.with_name(f"{run.name}-{size}")
    if (large / "run.txt").exists():
        return large
    real = [RealRank(rank_folder(run, rank)) for rank in range(len(list(run.glob("ranks/*/*"))))]
    for rank in range(size):
        real[rank % len(real)].write_replica(rank_folder(large, rank), rank, size)
    for record in sorted(run.glob("*.txt")):
        (large / record.name).write_text(resized(record.read_text(), size))
    return large
