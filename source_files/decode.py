"""The one place where bytes become text: any text file, as a strict stream of UTF-8."""

import codecs
import re
from functools import lru_cache
from typing import BinaryIO

from source_files.errors import SourceError
from source_files.identify import HEAD_BYTES
from source_files.streams import Blocks, blocks_of, stream_of
from source_files.unpack import SourceFile

ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
SAMPLE_PASSAGES = 1000

_SCAN_BYTES = 1 << 15
_ASCII_TO_SPACES = bytes.maketrans(bytes(range(128)), b" " * 128)


def detect_encoding(file: SourceFile, stated: str | None = None) -> str:
    """The codec's name, `utf-8` for ASCII. Reads as far as the file's first non-ASCII passages."""
    if stated:
        try:
            "".encode(stated)
        except LookupError:
            raise SourceError(f"{file.name}: {stated!r} is not a known encoding") from None
        return codecs.lookup(stated).name.removesuffix("-sig")
    with file.open() as stream:
        sample = _sample(stream)
    return _encoding_of(sample) if sample else "utf-8"


@lru_cache(maxsize=256)  # A portal's files mostly have the same few accented letters.
def _encoding_of(sample: bytes) -> str:
    import chardet

    found = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=len(sample))
    return codecs.lookup(found["encoding"] or "utf-8").name


def open_utf8(file: SourceFile, encoding: str) -> BinaryIO:
    """The file as UTF-8 without a byte-order mark. A byte that is not `encoding` is an error."""
    return stream_of(lambda: utf8_blocks(file, encoding))


def utf8_blocks(file: SourceFile, encoding: str) -> Blocks:
    """What `open_utf8` reads, in blocks of about a megabyte that end on whole characters."""
    decoder = codecs.getincrementaldecoder(encoding)()
    keeps_ascii = encoding in ("utf-8", "cp1252")
    with file.open() as stream:
        if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            stream.seek(0)
        mark = "\ufeff"
        try:
            for block in blocks_of(stream):
                if keeps_ascii and block.isascii() and not decoder.getstate()[0]:
                    yield block
                elif encoding == "cp1252" and (text := _from_plain_latin(block)):
                    yield text
                elif encoding == "utf-8" and not mark:
                    begun = decoder.getstate()[0]
                    decoder.decode(block)
                    yield (begun + block).removesuffix(decoder.getstate()[0])
                else:
                    yield decoder.decode(block).lstrip(mark).encode()
                mark = ""
            yield decoder.decode(b"", final=True).encode()
        except UnicodeDecodeError as error:
            line = _line_at(stream, stream.tell() - len(error.object) + error.start)
            raise SourceError(
                f"{file.name}, line {line:,}: byte 0x{error.object[error.start]:02X} is not "
                f"{encoding} text; state the file's encoding, or save it as UTF-8"
            ) from error
        except UnicodeError as error:
            raise SourceError(f"{file.name}: is not {encoding} text: {error}") from error


def _from_plain_latin(block: bytes) -> bytes | None:
    """Latin-1 decodes in a third of cp1252's time, and differs only in its control characters."""
    text = block.decode("latin-1").encode()
    return None if b"\xc2" in text and re.search(rb"\xc2[\x80-\x9f]", text) else text


def _sample(stream: BinaryIO) -> bytes:
    """The parts of a file that tell encodings apart. They may first come gigabytes in."""
    head = stream.read(HEAD_BYTES)
    if b"\0" in head[:4] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head
    # Some programs put UTF-8's mark before any text, so it is no evidence.
    block = head.removeprefix(codecs.BOM_UTF8)
    passages: list[bytes] = []
    while block and len(passages) < SAMPLE_PASSAGES:
        if not block.isascii():
            block += _rest_of_character(block, stream)
            passages += block.translate(_ASCII_TO_SPACES).split()
        block = stream.read(_SCAN_BYTES)
    return b"".join(b" %s\n" % passage for passage in sorted(set(passages)))


def _rest_of_character(block: bytes, stream: BinaryIO) -> bytes:
    rest = bytearray(block[-1:])
    while rest[-1] >= 0x80 and len(rest) < _SCAN_BYTES and (byte := stream.read(1)):
        rest += byte
    return bytes(rest[1:])


def _line_at(stream: BinaryIO, offset: int) -> int:
    stream.seek(0)
    line = 1
    for block in blocks_of(stream):
        line += block.count(b"\n", 0, offset)
        if (offset := offset - len(block)) <= 0:
            break
    return line
