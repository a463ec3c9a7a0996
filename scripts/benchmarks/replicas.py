"""A large run out of a small one: each rank is a replica of a real one.

The replicas form groups of the real run's size. Each group sends its messages within itself, and all ranks
take part in the collectives. Every 64 ranks have a host of their own.

Under perf, each replica also has load addresses of its own. A process's code lies in a few windows of 4 GiB,
and a replica gives each window another number wherever an address stands: in mappings, samples, registers,
copied stacks, and mpiprof's records. The default tool writes offsets into files, so its replicas share the
records of their loads as hard links.
"""

import re
import struct
from pathlib import Path

import zstandard

COLLECTIVE = 0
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


def blank(name: object) -> str:
    """A place in a record that each replica fills in."""
    return f"\0{name}\0"


def with_blank_peers(line: str) -> str:
    """docs/run-directory.md explains the two lists."""
    head, _, field = line.rpartition("\t")
    numbers = field.split()
    place = 0
    while place < len(numbers):
        if head == "peers":
            numbers[place] = blank(numbers[place])
            place += 7
        else:
            if int(numbers[place]) % 4 != COLLECTIVE:
                numbers[place + 2] = blank(numbers[place + 2])
            place += 12 + 3 * int(numbers[place + 11])
    return f"{head}\t{' '.join(numbers)}"


def with_blanks(record: str, windows: list[int]) -> str:
    record = re.sub(r"(?m)^(peers|instances)\t.*", lambda line: with_blank_peers(line[0]), record)
    record = re.sub(r"(?m)^world-rank\t.*\n", "", record)
    world = f"world-size\t{blank('size')}\nworld-rank\t{blank('rank')}"
    record = re.sub(r"(?m)^world-size\t.*", world, record)
    record = re.sub(r"(?m)^(rank|size|host|total)\t.*", lambda line: f"{line[1]}\t{blank(line[1])}", record)
    for window in windows:
        record = re.sub(rf"\t{window:x}(?=[0-9a-f]{{8}}\t)", f"\t{blank(hex(window))}", record)
    return record


class RealRank:
    def __init__(self, folder: Path, real_size: int):
        self.folder, self.real_size = folder, real_size
        records = {path.name: path.read_text() for path in folder.glob("*.txt")}
        self.windows: list[int] = []
        self.perf = None
        if (folder / "perf.data").exists():
            biases = re.findall(r"(?m)^load(?:\t[^\t]*){3}\t(\w{4})\w{8}\t", "".join(records.values()))
            self.windows = sorted({int(bias, 16) for bias in biases})
            # Stack pointers lead to the stack's window, which may be that of the code below it, or the next.
            self.windows += [window + 1 for window in self.windows if window + 1 not in self.windows]
            self.perf = PerfFile((folder / "perf.data").read_bytes(), self.windows)
        self.records = {name: with_blanks(text, self.windows).split("\0") for name, text in records.items()}

        # The record of MPI calls ends with the sum of its numbers, and the peers are among those.
        calls, = (text for name, text in records.items() if name.startswith("mpi."))
        self.total = int(re.findall(r"(?m)^total\t(\d+)", calls)[0])
        self.peers = sum(len(field.split()) for field in re.findall(r"(?m)^peers\t(.*)", calls)) // 7

    def write_replica(self, folder: Path, rank: int, size: int) -> None:
        first = rank - rank % self.real_size
        windows = {window: window - 0x2000 - 3 * rank for window in self.windows}
        values = {"rank": str(rank), "size": str(size), "host": f"node{rank // 64:04}",
                  "total": str(self.total + self.peers * first),
                  **{str(peer): str(first + peer) for peer in range(self.real_size)},
                  **{hex(old): f"{new:x}" for old, new in windows.items()}}
        folder.mkdir(parents=True)
        if self.perf:
            (folder / "perf.data").write_bytes(self.perf.moved(windows))
        for name, parts in self.records.items():
            if len(parts) == 1:
                (folder / name).hardlink_to(self.folder / name)
                continue
            filled = parts.copy()
            filled[1::2] = map(values.__getitem__, parts[1::2])
            (folder / name).write_text("".join(filled))


def resized(record: str, size: int) -> str:
    return re.sub(r"(?m)^size\t\d+", f"size\t{size}", record)


def rank_folder(run: Path, rank: int) -> Path:
    return run / "ranks" / str(rank // 1000) / str(rank)


def replicate(run: Path, size: int) -> Path:
    """Rank r of the result is a replica of rank r modulo the run's size."""
    large = run.with_name(f"{run.name}-{size}")
    if (large / "run.txt").exists():
        return large
    real_size = len(list(run.glob("ranks/*/*")))
    real = [RealRank(rank_folder(run, rank), real_size) for rank in range(real_size)]
    for rank in range(size):
        real[rank % len(real)].write_replica(rank_folder(large, rank), rank, size)
    for record in sorted(run.glob("*.txt")):
        (large / record.name).write_text(resized(record.read_text(), size))
    return large
