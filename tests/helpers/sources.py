"""The source files of the package, by module name."""

from tests.helpers.paths import ROOT

PACKAGE_DIRECTORY = ROOT / "streamproto"


def get_module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


SOURCE_PATHS = {get_module_name(path): path for path in PACKAGE_DIRECTORY.rglob("*.py")}
