import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_module_and_data_file(tmp_path):
    source = tmp_path / "source"
    junk = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "mutants")
    shutil.copytree(ROOT, source, symlinks=True, ignore=junk)
    shutil.copytree(source / "src", tmp_path / "expected", ignore=junk)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(command, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("allocheck/")}
    files = (path for path in (tmp_path / "expected").rglob("*") if path.is_file())
    assert packed == {path.relative_to(tmp_path / "expected").as_posix() for path in files}
