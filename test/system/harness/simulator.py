"""Running the traffic simulator."""

import subprocess
from functools import cache

from .servers import ROOT


@cache
def program():
    subprocess.run(["make", "-s", "-C", ROOT, "build/simulator"], check=True)
    return ROOT / "build/simulator"


def command(**options):
    """The command line for options such as events=1000, trend_every=0 and keyed=True."""
    flags = (
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    )
    return [program(), "-X", "log_level=0", *flags]


def simulate(**options):
    """Runs it to its end. Returns the messages, unless `topic` sends them to Kafka."""
    done = subprocess.run(command(**options), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()
