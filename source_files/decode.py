"""The one place where bytes become text: any text file, as a strict stream of UTF-8."""

import codecs
import io
import re
import unicodedata
from functools import lru_cache
from itertools import chain, repeat
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from source_files.errors import SourceError
from source_files.streams import BLOCK_BYTES, Blocks, blocks_of, stream_of

if TYPE_CHECKING:  # The settings import this module, to check the name of an encoding.
    from source_files.unpack import SourceFile

ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
MIXED = "utf-8+cp1252"
"""For a user to state: UTF-8 in which the bytes that do not fit are Windows-1252."""
SAMPLE_PASSAGES = 1000

_HEAD_BYTES = 4096
_SCAN_BYTES = 1 << 15
_ASCII_TO_SPACES = bytes.maketrans(bytes(range(128)), b" " * 128)
_DECLARED = re.compile(
    rb"""(?:<(?:\?xml|meta)[^>]*?(?:encoding|charset)|^CODEPAGE) ?= ?["']?([\w-]+)""", re.I | re.M
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_STATE_IT = "state the file's encoding (--encoding, or the setting `encoding`)"
ONE_BYTE_ENCODINGS = ("cp125", "iso8859")  # how their names begin
MAX_GARBLED_SHARE = 1 / 3
# A verdict is given on this many lines at a time, so that a file which changes half-way is caught.
LINES_PER_VERDICT = 60
_LINES_PER_BLOCK = 15
_BYTES_BEFORE, _BYTES_AFTER = 20, 80
_MARK_NON_ASCII = bytes(128) + b"\1" * 128
_LINE_END = re.compile(rb"[\r\n]")
_TWO_NON_ASCII = re.compile(rb"[\x80-\xff]{2}")


class Excerpt(NamedTuple):
    """The part of a line around its first byte that is not ASCII."""

    offset: int
    content: bytes


class GarblingCheck:
    """Tells from a file's blocks that are not ASCII whether it is read in the wrong encoding.

    Any bytes make text in a one-byte encoding, so no decoder notices when UTF-8 or Big5 is read as
    Windows-1252. ftfy flags nearly all the accented lines of such a file, and few of a sound one.
    """

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._excerpts: list[Excerpt] = []

    def add(self, block: bytes, offset: int) -> Excerpt | None:
        """The first garbled line, as soon as enough lines have been seen to tell."""
        marks, start = block.translate(_MARK_NON_ASCII), 0
        # The block's first few such lines are taken, and as many again from all over it.
        strides = chain(repeat(0, _LINES_PER_BLOCK), repeat(len(block) // _LINES_PER_BLOCK))
        while (found := marks.find(1, start)) >= 0:
            before = block[max(0, found - _BYTES_BEFORE) : found]
            after = _LINE_END.split(block[found : found + _BYTES_AFTER], maxsplit=1)[0]
            self._excerpts.append(Excerpt(offset + found, _LINE_END.split(before)[-1] + after))
            start = found + max(len(after), next(strides))
        if len(self._excerpts) < LINES_PER_VERDICT:
            return None
        verdict = self.verdict()
        # The next verdict overlaps this one, so that the last is not given on a line or two.
        del self._excerpts[: -LINES_PER_VERDICT // 2]
        return verdict

    def verdict(self) -> Excerpt | None:
        """The first garbled line of those seen lately, if too many of them are."""
        allowed = MAX_GARBLED_SHARE * len(self._excerpts)
        # Garbling takes two such bytes in a row. Most sound files end here, without loading ftfy.
        suspects = [each for each in self._excerpts if _TWO_NON_ASCII.search(each.content)]
        if len(suspects) <= allowed:
            return None
        from ftfy.badness import is_bad

        garbled = [x for x in suspects if is_bad(x.content.decode(self._encoding, "replace"))]
        return garbled[0] if len(garbled) > allowed else None


def checked_encoding(stated: str) -> str:
    """The usual name of an encoding that a user stated, or `ValueError`."""
    if stated.lower() == MIXED:
        return MIXED
    try:
        "".encode(stated)
    except LookupError:
        raise ValueError(f"{stated!r} is not a known encoding") from None
    return codecs.lookup(stated).name.removesuffix("-sig")


def declared_encoding(file: "SourceFile") -> str | None:
    """What XML, HTML or PC-Axis says of itself, unless it is an encoding that is detected."""
    with file.open() as stream:
        declared = _DECLARED.search(stream.read(_HEAD_BYTES))
    try:
        name = checked_encoding(declared[1].decode()) if declared else "utf-8"
    except ValueError:
        return None
    # These are also the ones that files most often declare wrongly.
    return None if name.startswith("utf") or name in ("ascii", "cp1252", "iso8859-1") else name


def detect_encoding(file: "SourceFile", stated: str | None = None) -> str:
    """The codec's name, `utf-8` for ASCII. Reads as far as the file's first non-ASCII passages.

    A stated encoding may be that of a whole portal, so it is not forced on a file in UTF-8.
    """
    try:
        stated = stated and checked_encoding(stated)
    except ValueError as error:
        raise SourceError(f"{file.name}: {error}") from None
    if stated and stated.startswith("utf"):
        return stated
    with file.open() as stream:
        sample = _sample(stream)
    if not sample:
        return stated or "utf-8"
    return stated if stated and not _is_unicode(sample) else _encoding_of(sample)


@lru_cache(maxsize=256)  # A portal's files mostly have the same few accented letters.
def _encoding_of(sample: bytes) -> str:
    import chardet

    found = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=len(sample))
    return codecs.lookup(found["encoding"] or "utf-8").name


def open_utf8(file: "SourceFile", encoding: str) -> BinaryIO:
    """The file as UTF-8 without a byte-order mark.

    A byte that is not `encoding` is an error, and so is text that comes out garbled.
    """
    return stream_of(lambda: utf8_blocks(file, encoding))


def utf8_blocks(file: "SourceFile", encoding: str) -> Blocks:
    """What `open_utf8` reads, in blocks of about a megabyte that end on whole characters."""
    decoder, garbling = _decoder(encoding), GarblingCheck(encoding)
    keeps_ascii = encoding in ("utf-8", "cp1252", MIXED)
    with file.open() as stream:
        if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            stream.seek(0)
        mark = "\ufeff"
        try:
            for block in blocks_of(stream):
                is_ascii = block.isascii()
                may_garble = not is_ascii and encoding.startswith(ONE_BYTE_ENCODINGS)
                if may_garble and (excerpt := garbling.add(block, stream.tell() - len(block))):
                    raise _garbled(file, stream, encoding, excerpt)
                if keeps_ascii and is_ascii and not decoder.getstate()[0]:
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
            if excerpt := garbling.verdict():
                raise _garbled(file, stream, encoding, excerpt)
            yield decoder.decode(b"", final=True).encode()
        except UnicodeDecodeError as error:
            if excerpt := garbling.verdict():
                raise _garbled(file, stream, encoding, excerpt) from error
            line = _line_at(stream, stream.tell() - len(error.object) + error.start, encoding)
            raise SourceError(
                f"{file.name}, line {line:,}: byte 0x{error.object[error.start]:02X} is not "
                f"{encoding} text; {_STATE_IT}. If the rest is UTF-8, {MIXED} keeps that as it "
                "is, and reads stray bytes as Windows-1252"
            ) from error
        except UnicodeError as error:
            raise SourceError(f"{file.name}: is not {encoding} text: {error}") from error


def decoded(content: bytes, encoding: str) -> str:
    """One value of a binary file."""
    return _decoder(checked_encoding(encoding)).decode(content, final=True)


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    codec, errors = ("utf-8", MIXED) if encoding == MIXED else (encoding, "strict")
    return codecs.getincrementaldecoder(codec)(errors)


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(MIXED, _as_cp1252)


def _garbled(file: "SourceFile", stream: BinaryIO, encoding: str, excerpt: Excerpt) -> SourceError:
    """In a file that is nearly UTF-8, the line to name is the one that is not."""
    if _is_unicode(excerpt.content):
        for _ in utf8_blocks(file, "utf-8"):  # Raises at the first byte that does not fit.
            pass
    text = excerpt.content.decode(encoding, "replace").strip()
    return SourceError(
        f"{file.name}, line {_line_at(stream, excerpt.offset, encoding):,}: read as {encoding}, "
        f"the text is garbled: {text[:60]!r}; {_STATE_IT}, such as big5, gbk, shift_jis or "
        f"cp1251. If the text is right, state {MIXED}"
    )


def _is_unicode(sample: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)  # It may end inside a character.
    except UnicodeDecodeError:
        return _is_utf16(sample)
    return True


def _is_utf16(head: bytes) -> bool:
    return b"\0" in head[:4] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _from_plain_latin(block: bytes) -> bytes | None:
    """Latin-1 decodes in a third of cp1252's time, and differs only in its control characters."""
    text = block.decode("latin-1").encode()
    return None if b"\xc2" in text and re.search(rb"\xc2[\x80-\x9f]", text) else text


def _sample(stream: BinaryIO) -> bytes:
    """The parts of a file that tell encodings apart. They may first come gigabytes in."""
    head = stream.read(_HEAD_BYTES)
    if _is_utf16(head):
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


def _line_at(stream: BinaryIO, offset: int, encoding: str) -> int:
    """Lines may end in CR, LF or both."""
    stream.seek(0)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), True)
    line = 1
    while offset > 0 and (block := stream.read(min(offset, BLOCK_BYTES))):
        offset -= len(block)
        line += decoder.decode(block, final=offset == 0).count("\n")
    return line


def without_accents(text: str) -> str:
    """`Petróleo` is `Petroleo`. Ligatures and other variants become plain letters too."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
