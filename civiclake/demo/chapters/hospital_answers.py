"""What the four hospitals charge, and what changed at one of them."""

from civiclake.demo.stage import Demo

TITLE = "What does this cost there?"


def play(demo: Demo) -> None:
    demo.say("The loads have ended, so the market is refreshed, once.")
    demo.run_sensor("hospital_market")
    demo.show("hospital", "compare", "70551", "--setting", "outpatient")
    demo.show("hospital", "changes", "alder-creek", "--limit", "3")
    demo.suggest("hospital", "compare", "MS-DRG:470", "--html", "prices.html")
