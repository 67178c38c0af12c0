import subprocess
import sys
import zipfile

from support.servers import ROOT


def test_the_wheel_holds_every_file_of_the_three_packages_and_no_other_package(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True, capture_output=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = [(ROOT / top, path) for top in ("common", "evaluator", "gateway") for path in (ROOT / top).rglob("*")]
    files = {str(path.relative_to(top)) for top, path in sources if path.is_file() and "__pycache__" not in path.parts}
    assert shipped == files
    assert {name.partition("/")[0] for name in shipped} == {"cxrgate", "cxrgate_common", "cxrgate_gateway"}
