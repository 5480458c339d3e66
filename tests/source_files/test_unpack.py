"""Archives as streams, and text as strict UTF-8."""

import codecs
import gzip
import struct
import zipfile
import zlib

import inflate64
import pytest

from source_files import unpack
from source_files.decode import detect_encoding, open_utf8
from source_files.errors import LimitError, SourceError
from source_files.streams import BLOCK_BYTES
from source_files.unpack import SourceFile, UnpackLimits
from tests.archives import zipped

TEXT = b"".join(b"%d,%d\n" % (n, n * n) for n in range(30_000))


@pytest.fixture
def file(tmp_path):
    def file(content, **limits):
        (tmp_path / "file").write_bytes(content)
        return SourceFile(tmp_path / "file", limits=UnpackLimits(**limits))

    return file


def content_of(file):
    (member,) = file.contents()
    with member.open() as stream:
        return stream.read()


def with_directory_field(archive, offset, form, *values):
    """Change what the zip's directory says of its one member."""
    archive = bytearray(archive)
    struct.pack_into(form, archive, archive.rindex(b"PK\x01\x02") + offset, *values)
    return bytes(archive)


def test_members_open_again_and_again_and_clutter_is_left_out(file):
    archive = file(zipped({"d/": "", "d/a.gz": gzip.compress(TEXT), "__MACOSX/d/a.gz": "x"}))
    (member,) = archive.contents()
    assert member.name == "file: d/a.gz"
    assert content_of(archive) == content_of(member) == TEXT


def test_gzip_in_several_pieces(file):
    assert content_of(file(gzip.compress(TEXT) * 2)) == TEXT * 2


def test_deflate64(file, tmp_path):
    deflater = inflate64.Deflater()
    with zipfile.ZipFile(tmp_path / "stored.zip", "w") as archive:
        archive.writestr("a.csv", deflater.deflate(TEXT) + deflater.flush())
    packed = (tmp_path / "stored.zip").read_bytes()
    for field in [(10, "<H", 9), (16, "<I", zlib.crc32(TEXT)), (24, "<I", len(TEXT))]:
        packed = with_directory_field(packed, *field)
    assert content_of(file(packed)) == TEXT


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: gzip.compress(TEXT)[:-500], "cut off or corrupt"),
        (lambda: gzip.compress(TEXT)[:-8] + bytes(8), "cut off or corrupt"),
        (lambda: zipped({"a": TEXT})[:-500], "cut off or corrupt"),
        (lambda: with_directory_field(zipped({"a": TEXT}), 16, "<I", 1), "checksum"),
        (lambda: with_directory_field(zipped({"a": TEXT}), 24, "<I", 10), "longer than"),
        (lambda: with_directory_field(zipped({"a": TEXT}), 8, "<H", 1), "encrypted"),
        (lambda: with_directory_field(zipped({"a": TEXT}), 10, "<H", 98), "rare method"),
    ],
)
def test_damaged_archives(file, damage, message):
    with pytest.raises(SourceError, match=f"^file.*{message}"):
        content_of(file(damage()))


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a": content})])
def test_caps_on_size_and_ratio(file, monkeypatch, pack):
    assert content_of(file(pack(TEXT), max_bytes=len(TEXT))) == TEXT
    with pytest.raises(LimitError, match="more than the limit"):
        content_of(file(pack(TEXT), max_bytes=len(TEXT) - 1))
    monkeypatch.setattr(unpack, "RATIO_APPLIES_ABOVE_BYTES", 1000)
    with pytest.raises(LimitError, match="more than 50 times its size"):
        content_of(file(pack(b"a" * 100_000), max_ratio=50))


def test_the_cap_holds_for_nested_archives_together(file):
    inner = zipped({"a": TEXT})
    with pytest.raises(LimitError, match="more than the limit"):
        file(zipped({"1": inner, "2": inner, "3": inner}), max_bytes=2 * len(TEXT)).contents()


def test_deep_nesting_is_refused(file):
    with pytest.raises(LimitError, match="nested more than 3 deep"):
        file(gzip.compress(gzip.compress(gzip.compress(gzip.compress(TEXT))))).contents()


def as_utf8(file):
    with open_utf8(file, detect_encoding(file)) as stream:
        return stream.read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("ascii_bytes", [5, 4095, BLOCK_BYTES - 1])
def test_the_first_accent_may_come_anywhere(file, encoding, ascii_bytes):
    text = "a" * ascii_bytes + "ñ €\n"
    assert as_utf8(file(text.encode(encoding))) == text.encode()


def test_each_byte_of_cp1252_reads_as_its_own_character(file):
    for byte in range(0x80, 0x100):
        if character := bytes([byte]).decode("cp1252", "ignore"):
            assert as_utf8(file(b"a\xf1o %c\n" % byte)) == f"año {character}\n".encode()


def test_a_utf8_mark_before_other_text(file):
    assert as_utf8(file(codecs.BOM_UTF8 + "año\n".encode("cp1252"))) == "año\n".encode()


def test_a_late_byte_of_another_encoding_is_an_error_with_its_line(file):
    with pytest.raises(SourceError, match="file, line 400,001: byte 0xF1 is not utf-8"):
        as_utf8(file("año\n".encode() * 400_000 + b"a\xf1o\n"))


def test_an_unknown_encoding(file):
    with pytest.raises(SourceError, match="'rot13' is not a known encoding"):
        detect_encoding(file(b"a"), "rot13")
