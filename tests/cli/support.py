"""The command, run as it is installed or in this process."""

import subprocess
import sysconfig
from pathlib import Path

from click.testing import CliRunner
from fastbow import cli

COMMAND = str(Path(sysconfig.get_path("scripts"), "fastbow"))
REVIEWS = str(Path(__file__).parent.parent.parent / "examples" / "reviews.csv")


def installed(*arguments, given=None):
    result = subprocess.run([COMMAND, *map(str, arguments)], input=given, capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def run(*arguments, given=None, status=0):
    result = CliRunner().invoke(cli.main, list(map(str, arguments)), given, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
