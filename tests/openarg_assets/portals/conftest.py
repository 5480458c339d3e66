import pytest

from openarg_assets.database import connect
from openarg_assets.harvest.batch import land_due
from openarg_assets.harvest.crawl import crawl
from openarg_assets.harvest.lanes import LIGHT
from openarg_assets.harvest.outcomes import Harvest
from openarg_assets.portals.catalog import open_catalog
from openarg_assets.portals.portal import Portal
from source_files.download.downloader import Downloader
from tests.openarg_assets.ckan_portal import QUICK, CkanPortal


@pytest.fixture
def site():
    with CkanPortal() as site:
        yield site


@pytest.fixture
def db(postgres_url):
    with connect(postgres_url) as db:
        yield db


@pytest.fixture
def harvest(site, postgres_url, tmp_path):
    def harvest(path="", **settings):
        portal = Portal(url=site.url + path, **settings)
        city = Harvest("city", portal, postgres_url, tmp_path / "scratch", policy=QUICK)
        crawl(city)
        return sorted(outcome.status for outcome in land_due(city, LIGHT))

    return harvest


@pytest.fixture
def listed(site, tmp_path):
    def listed(path=""):
        with Downloader(QUICK) as downloader:
            catalog = open_catalog(downloader, site.url + path, None, tmp_path)
            return [resource.dataset.title for page in catalog.pages for resource in page]

    return listed
