"""The demo's single-sample report. A user's own home does not have it."""

import dagster as dg

from civiclake.demo.seqauto.report import TRIBUTARY, single_sample_report
from civiclake.home import Home


def definitions(home: Home) -> dg.Definitions:
    is_declared = home.is_demo and TRIBUTARY in home.settings.tributaries
    return dg.Definitions(assets=[single_sample_report] if is_declared else [])
