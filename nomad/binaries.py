"""Finding a Nomad binary: at a path, or installed from conda-forge into the user's cache."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from allocheck.errors import InputError, TargetError
from allocheck.nomad.coverage.metadata import Function, metadata_in, read_functions

# What conda-forge held when this was written. Other versions are still asked for.
PACKAGED = ("1.3.14", "1.4.9", "1.5.0", "1.5.6", "1.6.3", "1.7.7", "1.9.7", "1.11.2", "1.11.3")
_VERSION = re.compile(r"v?(\d+\.\d+\.\d+)", re.IGNORECASE)
Version = tuple[int, int, int]


@dataclass(frozen=True)
class Binary:
    path: Path
    version: Version
    given: str  # the version or path that names it on a command line
    suffix: str = ""  # of its version, such as "-dev" or "+ent"
    revision: str = ""  # the commit that it was built from, if it says
    counts_coverage: bool = False

    @property
    def is_own_build(self) -> bool:
        return self.given == str(self.path)

    @property
    def number(self) -> str:
        return ".".join(map(str, self.version)) + self.suffix

    @property
    def label(self) -> str:
        """A release is known by its number. Many builds share that of a prerelease."""
        has_revision = self.revision and self.suffix.startswith("-")
        return f"Nomad {self.number}" + f" ({self.revision})" * bool(has_revision)


def scrubbed_environment() -> dict[str, str]:
    """No NOMAD_*, CONSUL_*, VAULT_* or proxy variable, and no check for updates."""
    return {"PATH": os.defpath, "CHECKPOINT_DISABLE": "1"}


def is_version(given: str) -> bool:
    return _VERSION.fullmatch(given) is not None


def version_from(text: str) -> Version | None:
    """The release that the text begins with, as "1.9.7+ent" does."""
    found = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", text)
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def version_in(text: str) -> tuple[int, ...]:
    """The numbers of a version that is written out, as `1.9.7` is in faults.toml, for ordering.

    A prerelease comes before its release: `2.0.6-dev` is (2, 0, 5, 1), just after 2.0.5.
    """
    numbers = tuple(map(int, re.findall("[0-9]{1,9}", text)[:3]))
    is_prerelease = re.match(r"\D*\d+\.\d+\.\d+-", text)
    return (*numbers[:2], numbers[2] - 1, 1) if is_prerelease else numbers


def find_binary(given: str, notify: Callable[[str], None] = lambda message: None) -> Binary:
    if match := _VERSION.fullmatch(given):
        path, given = _installed(match[1], notify), match[1]
    else:
        path = Path(os.path.expanduser(given)).absolute()
        if not os.path.isfile(path):
            raise InputError(
                f"--nomad {given}: no such file, and not a version such as {PACKAGED[-1]}"
            )
        given = str(path)
    with tempfile.TemporaryDirectory() as folder:
        said = _ask_version(path, folder)
        counts_coverage = metadata_in(Path(folder)) is not None
    number = re.search(r"Nomad v([0-9.]+)([-+][\w.+-]{1,64})?", said)
    if not (number and (version := version_from(number[1]))):
        raise InputError(f"--nomad {path}: not Nomad: `version` does not print a Nomad version")
    # A build from a changed tree adds "+CHANGES". Releases before 1.5 put the commit in brackets.
    commit = re.search(r"(?:Revision |\()([0-9a-f]{7,10})[0-9a-f]*(\+\w{1,20})?", said)
    revision = "".join(commit.groups("")) if commit else ""
    return Binary(path, version, given, number[2] or "", revision, counts_coverage)


@cache
def functions_of(binary: Binary) -> list[Function]:
    """Those that it counts coverage for."""
    with tempfile.TemporaryDirectory() as folder:
        _ask_version(binary.path, folder)
        metadata = metadata_in(Path(folder))
        return read_functions(metadata) if metadata else []


def _ask_version(path: Path, folder: str) -> str:
    """A binary that counts coverage also writes its metadata to `folder`."""
    try:
        return subprocess.run(
            [path, "version"],
            env=scrubbed_environment() | {"GOCOVERDIR": folder},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=False,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"--nomad {path}: cannot run it: {error}") from None


def _installed(version: str, notify: Callable[[str], None]) -> Path:
    folder = Path(os.environ.get("ALLOCHECK_CACHE") or user_cache_path("allocheck"))
    prefix = folder / f"nomad-{version}"
    binary = prefix / "bin" / "nomad"
    if binary.is_file():
        return binary
    notify(f"Installing Nomad {version} from conda-forge into {prefix}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Renamed into place when whole, so an interrupted or concurrent install does no harm.
        staging = Path(tempfile.mkdtemp(prefix=".installing-", dir=folder))
    except OSError as error:
        raise TargetError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        asyncio.run(_install(version, staging))
        staging.rename(prefix)
    except OSError as error:
        if not binary.is_file():
            raise TargetError(f"cannot install Nomad {version} into {prefix}: {error}") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return binary


async def _install(version: str, prefix: Path) -> None:
    import rattler  # slow to import, and rarely needed
    from rattler.exceptions import SolverError

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"nomad =={version}"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target_prefix=prefix, show_progress=False)
    except SolverError:
        raise InputError(
            f"--nomad {version}: conda-forge has no such release for this machine. It is known "
            f"to have {', '.join(PACKAGED)}; for any other, give the path of a binary"
        ) from None
    except Exception as error:  # rattler's errors share no base class
        raise TargetError(f"cannot install Nomad {version} from conda-forge: {error}") from None
