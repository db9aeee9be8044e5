"""Checks that wheels and sdists hold what git tracks, and nothing else: check_dist.py FILE..."""

import subprocess
import sys
import tarfile
import zipfile


def tracked(*paths):
    return set(subprocess.check_output(["git", "ls-files", *paths], text=True).splitlines())


def in_wheel(path):
    """The files that it has, and those that it must have."""
    if "-cp311-abi3-" not in path:
        sys.exit(f"{path} is not an abi3 wheel for Python 3.11 and later.")
    with zipfile.ZipFile(path) as wheel:
        names = {name.split(".dist-info/")[-1] for name in wheel.namelist()}
    expected = {name.removeprefix("python/") for name in tracked("python")}
    expected.add("fastbow/core/native" + (".pyd" if "-win" in path else ".abi3.so"))
    expected |= {"METADATA", "RECORD", "WHEEL", "entry_points.txt", "licenses/LICENSE"}
    # Newer releases of maturin list the Rust dependencies there.
    return {name for name in names if not name.startswith("sboms/")}, expected


def in_sdist(path):
    with tarfile.open(path) as archive:
        names = {each.name.partition("/")[2] for each in archive if each.isfile()}
    sources = ("python", "rust", "Cargo.toml", "Cargo.lock", "pyproject.toml")
    return names, tracked(*sources, "README.md", "CHANGELOG.md", "LICENSE") | {"PKG-INFO"}


if len(sys.argv) < 2:
    sys.exit(__doc__)
for path in sys.argv[1:]:
    found, expected = in_wheel(path) if path.endswith(".whl") else in_sdist(path)
    if found != expected:
        sys.exit(f"{path} lacks {sorted(expected - found)}, and adds {sorted(found - expected)}.")
    print(f"{path} has the right {len(found)} files.")
