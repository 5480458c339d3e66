"""What it is all for: a ranking of the four hospitals, one comparison, and a report to send."""

from civiclake.demo.stage import Demo
from hospital_lakehouse.market.medicare.benchmarks import add_benchmark

TITLE = "Which hospital is dearest?"
# Invented, like the hospitals.
BENCHMARK = """\
code,amount
70551,300
74177,400
77067,100
45378,800
80053,20
99284,400
470,14000
807,5000
"""


def play(demo: Demo) -> None:
    with demo.home.lake() as lake, lake.scratch() as scratch:
        rates = scratch / "invented-rates.csv"
        rates.write_text(BENCHMARK)
        add_benchmark(lake, str(rates), year=2026)
    demo.say("Invented Medicare rates are added. The loads have ended, so the market is refreshed.")
    demo.run_sensor("hospital_market")
    demo.show("hospital", "rank")
    demo.show("hospital", "compare", "brain", "mri")
    demo.show("hospital", "report", "--html", str(demo.home.path / "report.html"))
    demo.suggest("hospital", "compare", "MS-DRG:470", "--by", "payer")
    demo.suggest("hospital", "changes", "alder-creek")
