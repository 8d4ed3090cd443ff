"""Child processes, and small things that several tests do."""

import os
import subprocess
import sys
import textwrap

import workspace
from tests.support import ROOT

PATIENCE = 120  # seconds; only a hang takes this long


def start_python(code, folder=None, path=ROOT, **variables):
    """Our own switches are not inherited, but for the cache, and None removes a variable."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NETBUILDER_")}
    environment |= {"PYTHONPATH": path, "NETBUILDER_CACHE_DIR": os.environ.get("NETBUILDER_CACHE_DIR"), **variables}
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=folder,
        env={name: str(value) for name, value in environment.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(child):
    """What a child that succeeds has written: (stdout, stderr)."""
    try:
        out, err = child.communicate(timeout=PATIENCE)
    finally:
        child.kill()
    assert child.returncode == 0, err
    return out, err


def run_python(code, folder=None, **options):
    return finish(start_python(code, folder, **options))


def feed(**blobs):
    for name, value in blobs.items():
        workspace.FeedBlob(name, value)


def here(offset=0):
    """How an error names the caller's line."""
    frame = sys._getframe(1)
    return f'"{frame.f_code.co_filename}", line {frame.f_lineno + offset}'
