"""A portal as the user declares it, and the id by which it goes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec

from openarg_assets.errors import RawLayerError
from openarg_assets.names import MAX_PORTAL_LENGTH, PORTAL_ID, check_portal, slugify
from source_files.decode import checked_encoding
from source_files.download.credentials import unsigned, without_credentials
from source_files.download.request import DownloadPolicy, is_url
from source_files.tables.table import DateOrder

# The Argentine portals that can be named by id alone, as listed by OpenArg.
KNOWN_PORTALS = {
    "acumar": "https://datos.acumar.gob.ar",
    "arsat": "https://datos.arsat.com.ar",
    "buenos_aires_prov": "https://catalogo.datos.gba.gob.ar",
    "caba": "https://data.buenosaires.gob.ar",
    "chaco": "https://datosabiertos.chaco.gob.ar",
    "ciudad_mendoza": "https://datos.ciudaddemendoza.gov.ar",
    "cordoba_estadistica": "https://datosestadistica.cba.gov.ar",
    "cordoba_prov": "https://datosgestionabierta.cba.gov.ar",
    "corrientes": "https://datos.ciudaddecorrientes.gov.ar",
    "cultura": "https://datos.cultura.gob.ar",
    "datos_gob_ar": "https://datos.gob.ar",
    "desarrollo_social": "https://datosabiertos.desarrollosocial.gob.ar",
    "diputados": "https://datos.hcdn.gob.ar",
    "energia": "http://datos.energia.gob.ar",
    "entre_rios": "https://datos.entrerios.gov.ar",
    "jujuy": "https://datos.gajujuy.gob.ar",
    "justicia": "https://datos.jus.gob.ar",
    "legislatura_caba": "http://datos.legislatura.gob.ar",
    "magyp": "https://datos.magyp.gob.ar",
    "mendoza": "https://datosabiertos.mendoza.gov.ar",
    "mininterior": "https://datos.mininterior.gob.ar",
    "misiones": "https://datos.misiones.gob.ar",
    "neuquen_legislatura": "https://datos.legislaturaneuquen.gob.ar",
    "pami": "https://datos.pami.org.ar",
    "produccion": "https://datos.produccion.gob.ar",
    "rosario": "https://datosabiertos.rosario.gob.ar",
    "salud": "https://datos.salud.gob.ar",
    "ssn": "https://datosabiertos.ssn.gob.ar",
    "transporte": "https://datos.transporte.gob.ar",
    "tucuman": "https://sep.tucuman.gob.ar",
    "turismo": "http://datos.yvera.gob.ar",
}


PortalId = Annotated[str, msgspec.Meta(pattern=rf"^{PORTAL_ID.pattern}\Z")]
PortalKind = Literal["ckan", "dkan", "dcat"]


class Portal(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """One `[portals.<id>]` table of civiclake.toml."""

    url: str | None = None
    """The site, or its catalog. A known portal needs none."""
    kind: PortalKind | None = None
    """Found by asking the site, if it is not stated."""
    search: str | None = None
    organizations: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    formats: tuple[str, ...] = ()
    limit: Annotated[int, msgspec.Meta(ge=1)] | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    certificate_authorities: str | None = None
    """A file of certificates to trust for this portal, beside the usual ones."""

    def __post_init__(self) -> None:
        if self.url is not None and not is_url(self.url):
            raise ValueError("a portal's url must start with http:// or https://")
        checked_encoding(self.encoding or "utf-8")

    @property
    def filters(self) -> dict[str, object]:
        """Those that are set."""
        names = ("search", "organizations", "datasets", "formats", "limit")
        return {name: value for name in names if (value := getattr(self, name))}

    def without_filters(self) -> "Portal":
        unset = {name: getattr(Portal(), name) for name in self.filters}
        return msgspec.structs.replace(self, **unset)

    def download_policy(self, portal_id: str, home: Path) -> DownloadPolicy:
        authorities = self.certificate_authorities
        return DownloadPolicy(
            extra_authorities=home / Path(authorities).expanduser() if authorities else None,
            how_to_trust="If its chain lacks a certificate, name a file that holds it as "
            f"`certificate_authorities` in [portals.{portal_id}], or give it to "
            "`raw harvest --certificate-authorities`",
        )


def url_of(portal_id: str, portal: Portal) -> str:
    if url := portal.url or KNOWN_PORTALS.get(portal_id):
        return url
    from difflib import get_close_matches

    similar = get_close_matches(portal_id.lower(), KNOWN_PORTALS)
    hint = f"Did you mean {' or '.join(similar)}? " if similar else ""
    raise RawLayerError(
        f"no portal is known as {portal_id!r}. {hint}Give its URL, starting with https://,"
        f" or one of: {', '.join(sorted(KNOWN_PORTALS))}"
    )


def find_portal(
    name: str, declared: Mapping[str, Portal], portal_id: str | None = None
) -> tuple[str, Portal]:
    """The id and the declaration of what a user typed: an id, or a URL and perhaps an id for it."""
    if not is_url(name):
        if portal_id in (None, name):
            url_of(name, portal := declared.get(name, Portal()))
            return name, portal
        name = url_of(name, declared.get(name, Portal()))
    urls = KNOWN_PORTALS | {key: url_of(key, portal) for key, portal in declared.items()}
    if portal_id is None:
        same_site = [key for key in (*declared, *urls) if _site(urls[key]) == _site(name)]
        portal_id = same_site[0] if same_site else _unused_id(name, urls)
    portal = declared.get(check_portal(portal_id), Portal())
    return portal_id, msgspec.structs.replace(portal, url=name)


def _site(url: str) -> str:
    return unsigned(url).partition("://")[2].lower().removeprefix("www.").rstrip("/")


def _unused_id(url: str, taken: Mapping[str, str]) -> str:
    try:
        host = urlsplit(url).hostname or ""
    except ValueError as error:
        raise RawLayerError(f"{without_credentials(url)}: not a usable URL: {error}") from error
    for text in (host.removeprefix("www."), _site(without_credentials(url))):
        if (candidate := slugify(text)[:MAX_PORTAL_LENGTH]) not in taken:
            return candidate
    raise RawLayerError(f"the id {candidate} belongs to another portal: choose one with --id")
