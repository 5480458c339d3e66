"""Each module here is a suite, with a `run(bench)`. `raw/landing.py` is called `raw_landing`."""

import pkgutil


def suite_modules() -> dict[str, str]:
    found = pkgutil.walk_packages(__path__, f"{__name__}.")
    modules = [module.name for module in found if not module.ispkg]
    return {name.removeprefix(f"{__name__}.").replace(".", "_"): name for name in modules}
