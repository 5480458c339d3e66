"""A file, or a member of a gzip or zip, as something that can be opened again and again.

Members are unpacked as they are read, and nothing is written to disk unless `save` is called.
"""

import hashlib
import io
import shutil
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import Any, BinaryIO

import msgspec
from isal import igzip, isal_zlib
from msgspec.structs import replace

from source_files.digests import stream_sha256
from source_files.errors import LimitError, SourceError
from source_files.identify import BROKEN_ZIP, Format, identify
from source_files.streams import BLOCK_BYTES, Blocks, blocks_of, stream_of

MAX_MEMBERS = 10_000
MAX_NESTING = 3
# Small files of repeated text pack very well, and cannot do any harm.
RATIO_APPLIES_ABOVE_BYTES = 64 << 20

_DEFLATE64 = 9
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _DEFLATE64)
_ENCRYPTED = 0x1
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field
_BROKEN_STREAM: tuple[Any, ...] = (*BROKEN_ZIP, EOFError, isal_zlib.error, struct.error)
_CLUTTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini"}


class UnpackLimits(msgspec.Struct, frozen=True):
    max_bytes: int = 64 << 30
    max_ratio: int = 1000


class SourceFile(msgspec.Struct, frozen=True, dict=True):
    """`SourceFile(path)` is a file on disk; `members()` gives those inside it."""

    path: Path
    label: str = ""
    """What messages call the file on disk, such as its URL. By default, its name."""
    limits: UnpackLimits = UnpackLimits()
    container: "SourceFile | None" = None
    entry: zipfile.ZipInfo | None = None
    content: bytes | None = None
    """The bytes at `path`, if the caller has them. Readers open a file several times."""

    @property
    def name(self) -> str:
        """The file, for messages: `prices.zip: 2026/prices.csv`."""
        if self.container is None:
            return self.label or self.path.name
        return f"{self.container.name}: {self.member}" if self.entry else self.container.name

    @property
    def member(self) -> str:
        """The path inside the zip that holds this file, or "" if it is not a zip's member."""
        return self.entry.filename.replace("\\", "/") if self.entry else ""

    @cached_property
    def format(self) -> Format:
        with self.open() as stream:
            return identify(stream)

    def open(self) -> BinaryIO:
        if self.container is not None:
            return stream_of(self._unpacked_blocks)
        if self.content is not None:
            return io.BytesIO(self.content)
        try:
            return self.path.open("rb")
        except OSError as error:
            raise SourceError(f"{self.name}: cannot be read: {error.strerror}") from error

    def save(self, path: Path) -> None:
        """Write the content to `path`, for libraries that need a real file."""
        with self.open() as stream, path.open("wb") as out:
            shutil.copyfileobj(stream, out, BLOCK_BYTES)

    @contextmanager
    def on_disk(self, scratch: Path | None) -> Iterator[Path]:
        """The file's own path or, for a member, that of a temporary copy."""
        if self.container is None:
            yield self.path
            return
        with NamedTemporaryFile(prefix="unpacked-", dir=scratch) as copy:
            self.save(Path(copy.name))
            yield Path(copy.name)

    def members(self) -> list["SourceFile"]:
        """The files directly inside a gzip or zip, without folders and desktop clutter."""
        if self._depth >= MAX_NESTING:
            raise LimitError(f"{self.name}: archives are nested more than {MAX_NESTING} deep")
        if self.format is Format.GZIP:
            return [replace(self, container=self, entry=None)]
        try:
            with self.open() as stream, zipfile.ZipFile(stream) as archive:
                entries = archive.infolist()
        except BROKEN_ZIP as error:
            raise SourceError(
                f"{self.name}: the zip is cut off or corrupt ({error}); download it again"
            ) from error
        self._check_totals(len(entries), sum(entry.file_size for entry in entries))
        members = (replace(self, container=self, entry=entry) for entry in entries)
        return [member for member in members if not _is_clutter(member.member)]

    def contents(self) -> list["SourceFile"]:
        """This file or, if it is an archive, everything in it and in the archives inside it."""
        if self.format not in (Format.GZIP, Format.ZIP):
            return [self]
        files: list[SourceFile] = []
        size = 0
        for member in self.members():
            files += (inside := member.contents())
            size += sum(file.entry.file_size for file in inside if file.entry)
            self._check_totals(len(files), size)
        return files

    def sha256(self) -> str:
        with self.open() as stream:
            return stream_sha256(stream)

    def unpacked_digest(self) -> str | None:
        """The same for an archive of the same files, whenever and however well they were packed.

        None for a file that is no archive. A zip's directory has its members' checksums.
        """
        if self.format is Format.GZIP:
            return self.members()[0].sha256()
        if self.format is not Format.ZIP:
            return None
        listed = [(x.member, x.entry.file_size, x.entry.CRC) for x in self.members() if x.entry]
        return hashlib.sha256(ascii(sorted(listed)).encode()).hexdigest()

    def _check_totals(self, members: int, size: int) -> None:
        if members > MAX_MEMBERS:
            raise LimitError(f"{self.name}: holds more than {MAX_MEMBERS:,} files")
        self.check_unpacked_size(size)

    def check_unpacked_size(self, size: int) -> None:
        """Refuse the file on disk if it may not unpack to `size` bytes."""
        max_bytes, max_ratio = self.limits.max_bytes, self.limits.max_ratio
        if size > max_bytes:
            raise LimitError(f"{self.name}: unpacks to more than the limit of {max_bytes:,} bytes")
        if size > RATIO_APPLIES_ABOVE_BYTES and size > max_ratio * self.path.stat().st_size:
            raise LimitError(f"{self.name}: unpacks to more than {max_ratio:,} times its size")

    @property
    def _depth(self) -> int:
        return self.container._depth + 1 if self.container else 0

    def _unpacked_blocks(self) -> Blocks:
        assert self.container is not None
        if self.entry and self.entry.flag_bits & _ENCRYPTED:
            raise SourceError(f"{self.name}: is encrypted; unpack it with its password first")
        if self.entry and self.entry.compress_type not in _METHODS:
            raise SourceError(f"{self.name}: is packed by a rare method; zip it again with Deflate")
        size = 0
        with self.container.open() as packed:
            try:
                for block in _unzip(packed, self.entry) if self.entry else _gunzip(packed):
                    size += len(block)
                    self.check_unpacked_size(size)
                    yield block
            except _BROKEN_STREAM as error:
                raise SourceError(
                    f"{self.name}: the archive is cut off or corrupt after {size:,} unpacked "
                    f"bytes ({error}); download it again"
                ) from error


def _is_clutter(member: str) -> bool:
    path = PurePosixPath(member)
    return (
        member.endswith("/") or path.name.startswith(("._", "~$")) or bool(_CLUTTER & {*path.parts})
    )


def _gunzip(packed: BinaryIO) -> Iterator[bytes]:
    with igzip.open(packed) as stream:
        yield stream.read(io.DEFAULT_BUFFER_SIZE)  # many callers want only the head
        yield from blocks_of(stream)


def _unzip(packed: BinaryIO, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    size = checksum = 0
    for block in _zip_member_blocks(packed, entry):
        size += len(block)
        if size > entry.file_size:
            raise ValueError("the member is longer than the zip says")
        checksum = isal_zlib.crc32(block, checksum)
        yield block
    if (size, checksum) != (entry.file_size, entry.CRC):
        raise ValueError("the member's checksum is wrong")


def _zip_member_blocks(packed: BinaryIO, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    """`zipfile` has no Deflate64, and inflates more slowly than ISA-L."""
    if entry.compress_type == zipfile.ZIP_DEFLATED:
        inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        for block in _stored_blocks(packed, entry, 1 << 15):
            yield inflater.decompress(block)
        yield inflater.flush()
    elif entry.compress_type == _DEFLATE64:
        import inflate64

        # Deflate64 can expand 30,000-fold, and this inflater takes no limit on its output.
        yield from map(inflate64.Inflater().inflate, _stored_blocks(packed, entry, 1 << 12))
    else:
        yield from _stored_blocks(packed, entry, BLOCK_BYTES)


def _stored_blocks(packed: BinaryIO, entry: zipfile.ZipInfo, size: int) -> Iterator[bytes]:
    packed.seek(entry.header_offset)
    packed.seek(sum(_LOCAL_HEADER.unpack(packed.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
    left = entry.compress_size
    while block := packed.read(min(size, left)):
        left -= len(block)
        yield block
