"""Text is read right or refused. It is never garbled."""

import pytest

from source_files.decode import MIXED, detect_encoding, open_utf8
from source_files.errors import SourceError
from source_files.streams import BLOCK_BYTES
from source_files.unpack import SourceFile

CHINESE = "臺北市,中正區衛生所,門診人數統計"
SOUND = [
    "Córdoba;Año;Nº 5;25°C",
    "São João;informação;ações;AÇÃO;NÃO",
    "« Côte d’Azur » – l’été à Nîmes",
    "Größe;süß;„Maß“;€ 5",
    "PATIENT’S “KIT” ½”; 5µg; ACME®",
]


@pytest.fixture
def read(tmp_path):
    def read(content, stated=None):
        file = SourceFile(tmp_path / "data.csv")
        file.path.write_bytes(content)
        with open_utf8(file, detect_encoding(file, stated)) as stream:
            return stream.read().decode()

    return read


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("good_lines", [1, 40, 5000])
@pytest.mark.parametrize("stated", [None, "utf-8", "cp1252", "latin-1"])
def test_a_stray_byte_in_utf8_is_refused_with_its_line_and_a_way_in(
    read, line_end, good_lines, stated
):
    good = f"Children’s “Hospital”,Córdoba{line_end}" * good_lines
    content = good.encode() + "Peña".encode("cp1252")
    with pytest.raises(SourceError, match=f"line {good_lines + 1:,}: byte 0xF1 ") as caught:
        read(content, stated)
    assert MIXED in str(caught.value)
    assert read(content, MIXED) == good + "Peña"


def test_a_few_good_lines_right_after_the_stray_byte_are_noticed(read):
    with pytest.raises(SourceError, match="line 1: byte 0xF1"):
        read(b"Pe\xf1a\n" + "a patient’s bill\n".encode() + b"a,b\n" * 100_000)


def test_a_file_that_turns_to_utf8_half_way_is_refused(read):
    half = "Córdoba,1\n" * (BLOCK_BYTES // 3)
    content = half.encode("cp1252") + half.encode()
    with pytest.raises(SourceError, match="line 1: byte 0xF3"):
        read(content)
    assert read(content, MIXED) == half * 2


@pytest.mark.parametrize("encoding", ["big5", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_another_encoding_is_refused_until_it_is_stated(read, encoding, line_end):
    text = line_end.join(["a,b,c", "1,2,3", *[CHINESE] * 30])
    with pytest.raises(SourceError, match=r"line 3: .*state the file's encoding"):
        read(text.encode(encoding))
    assert read(text.encode(encoding), encoding) == text


@pytest.mark.parametrize("line", SOUND)
def test_sound_windows_1252_is_read(read, line):
    assert read(line.encode("cp1252")) == line


def test_a_few_lines_that_the_publisher_garbled_do_not_refuse_a_file(read):
    text = "Córdoba\n" * 30 + "CÃ³rdoba\n"
    assert read(text.encode("cp1252")) == text
    assert read("CÃ³rdoba".encode()) == "CÃ³rdoba"


@pytest.mark.parametrize("stated", ["cp1252", "latin-1", "cp850", "big5"])
@pytest.mark.parametrize("actual", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stated_encoding_is_not_forced_on_a_unicode_file(read, stated, actual):
    assert read("a\nCórdoba\n".encode(actual), stated) == "a\nCórdoba\n"
