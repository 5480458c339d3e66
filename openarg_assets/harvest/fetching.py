"""Holding a portal's file to its caps: before the download, during it, and once unpacked."""

from pathlib import Path

from openarg_assets.harvest.options import SizeCaps
from openarg_assets.landing.small_landings import MAX_FILE_BYTES
from openarg_assets.portals.formats import link_format
from source_files.download.credentials import without_credentials
from source_files.download.downloader import Downloader
from source_files.download.replies import check_size
from source_files.download.request import Download
from source_files.download.transfer import ByteProgress
from source_files.errors import LimitError
from source_files.streams import blocks_of
from source_files.unpack import SourceFile, UnpackLimits


def fetch_capped(
    downloader: Downloader, url: str, destination: Path, caps: SizeCaps, progress: ByteProgress
) -> tuple[SourceFile, str]:
    """Download a URL that the user typed, and give the file with its SHA-256."""
    cap = expected_cap(caps, url)
    check_size(url, downloader.probe(url), cap)
    download = downloader.download(url, destination, max_bytes=cap, progress=progress)
    assert download is not None  # Only a conditional request is answered "unchanged".
    check_content(file := downloaded_file(download, url, caps), caps)
    return file, download.sha256


def downloaded_file(download: Download, url: str, caps: SizeCaps) -> SourceFile:
    """A small one is kept in memory, since its readers open it several times."""
    content = download.path.read_bytes() if download.size_bytes <= MAX_FILE_BYTES else None
    limits = UnpackLimits(max_bytes=caps.unpacked)
    return SourceFile(download.path, without_credentials(url), limits, content=content)


def expected_cap(caps: SizeCaps, url: str, stated_format: str = "") -> int:
    """The cap before the content is seen. Where label and link disagree, the larger serves."""
    return max(map(caps.of, filter(None, (stated_format, link_format(url)))), default=caps.other)


def check_content(file: SourceFile, caps: SizeCaps) -> None:
    """Hold the file, and each file inside it, to the cap of the format that it really has."""
    _check_size(file, file.path.stat().st_size, caps)
    unpacked = 0
    for member in file.contents():
        if member is not file:
            size = member.entry.file_size if member.entry else _gunzipped_size(member, caps)
            _check_size(member, size, caps)
            file.check_unpacked_size(unpacked := unpacked + size)


def _check_size(file: SourceFile, size: int, caps: SizeCaps) -> None:
    if size > (cap := caps.of(file.format)):
        raise LimitError(
            f"{file.name}: is {file.format.description} of at least {size:,} bytes,"
            f" over the limit of {cap:,}"
        )


def _gunzipped_size(file: SourceFile, caps: SizeCaps) -> int:
    """A gzip states its size only modulo 4 GB, so it is counted, no further than the cap."""
    size, cap = 0, caps.of(file.format)
    with file.open() as stream:
        for block in blocks_of(stream):
            if (size := size + len(block)) > cap:
                break
    return size
