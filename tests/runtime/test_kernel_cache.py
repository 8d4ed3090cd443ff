"""Compiling with a cold cache, in child processes: the notice, odd installs, races, and every vector width."""

import itertools
import pickle
import shutil
import sys

import pytest

from operators.cpu import elementwise, row_kernels, rules
from operators.cpu.native import host
from operators.cpu.native.kernel import Kernel
from tests.runtime.helpers import ROOT, finish, run_python, start_python

NOTICE = "netbuilder: compiling CPU kernels for this machine; they are kept for later runs.\n"

SMALLEST = """
    import numpy as np, workspace
    from netbuilder import core
    net = core.Net("n")
    net.Relu("x", "y")
    workspace.FeedBlob("x", np.float32([-1, 2]))
    with workspace.engine("compiler"):
        workspace.RunNetOnce(net)
    print(workspace.FetchBlob("y"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache as Linux does")
def test_processes_fill_the_users_cache_together_when_the_install_is_read_only(tmp_path):
    install = tmp_path / "install"
    for package in "brew", "netbuilder", "operators", "workspace":
        shutil.copytree(ROOT / package, install / package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "_netbuilder_guard.py", install)
    for marker in install.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()  # a file in the folder's place stops root too, unlike permissions
    before = set(install.rglob("*"))
    options = {"folder": tmp_path, "path": install, "NUMBA_CACHE_DIR": None, "XDG_CACHE_HOME": tmp_path / "cache"}
    racers = [start_python(SMALLEST, **options) for _ in range(2)]
    outs, errs = zip(*map(finish, racers))
    assert set(outs) == {"[0. 2.]\n"} and NOTICE in errs and set(errs) <= {NOTICE, ""}
    assert run_python(SMALLEST, **options) == ("[0. 2.]\n", "")
    assert set(install.rglob("*")) == before


def test_a_damaged_cache_is_made_again(tmp_path):
    options = {"NETBUILDER_CACHE_DIR": tmp_path, "NUMBA_CACHE_DIR": tmp_path}
    run_python(SMALLEST, **options)
    kept = {path: path.read_bytes() for path in sorted(tmp_path.rglob("*")) if path.is_file()}
    damages = [
        lambda data: data[: (at := data.find(b"\x7fELF") + 64)] + bytes(512) + data[at + 512 :],  # the machine code
        lambda data: data[: len(data) // 2],
        lambda data: next(other for other in kept.values() if other != data),
    ]
    for (path, data), damage in zip(kept.items(), itertools.cycle(damages)):
        path.write_bytes(damage(data))
    assert run_python(SMALLEST, **options) == ("[0. 2.]\n", NOTICE)
    assert run_python(SMALLEST, **options) == ("[0. 2.]\n", "")


SEVERAL_KERNELS = """
    import sys, numba, numpy as np, workspace
    from netbuilder import core
    {}
    net = core.Net("n")
    net.Sub([net.Mul([net.Add([net.Relu("x"), "x"]), "x"]), "x"]).Scale([], scale=2.0).Copy([], "y")
    workspace.FeedBlob("x", np.float32([-1, 2]))
    with workspace.engine("compiler"), numba.core.event.install_recorder("numba:run_pass") as passes:
        workspace.RunNetOnce(net)
    print(workspace.FetchBlob("y").tolist(), "compiled here" if passes.buffer else "loaded")
"""


@pytest.mark.parametrize(
    ("preamble", "how"), [("", "loaded"), ("sys.executable += '-that-is-gone'", "compiled here")], ids=["can", "cannot"]
)
def test_children_compile_if_they_can_be_started(preamble, how, tmp_path):
    script = SEVERAL_KERNELS.format(preamble)
    assert run_python(script, NUMBA_CACHE_DIR=tmp_path) == (f"[4.0, 12.0] {how}\n", NOTICE)


def test_every_kernel_can_be_named_to_a_child():
    by_factory = [row_kernels.by_rows(row_kernels.adagrad_rows, True), elementwise._mapped(elementwise.relu)]
    modules = [module for name, module in sys.modules.items() if name.startswith(rules.__package__)]
    named = [value for module in modules for value in vars(module).values() if isinstance(value, Kernel)]
    assert len(named) > 40 and all(pickle.loads(pickle.dumps(kernel)) is kernel for kernel in named + by_factory)


ONE_OF_EACH_KIND = """
    import numpy as np
    from netbuilder import core
    from operators.cpu.native import host
    from tests.compiler.twins import Twins

    net, rng = core.Net("n"), np.random.default_rng(0)
    net.SparseLengthsSum(["table", "ids", "lengths"], "pooled")
    net.FC(["pooled", "w", "b"], "y").Tanh([], "z")
    net.FC(["z", "last_w", "last_b"], "score")
    stacked, _ = net.Concat(["z"] * 7, ["stacked", "sizes"], axis=1, add_axis=1)
    net.BatchGather([net.BatchMatMul([stacked, stacked], trans_b=1).Flatten(), "pairs"], "lower")
    twins = None
    for rows, inner, columns in (1, 1, 1), (7, 19, 33), (29, 130, 71):
        shapes = {"table": (9, inner), "w": (columns, inner), "b": columns}
        shapes |= {"last_w": (1, columns), "last_b": 1}
        blobs = {name: rng.standard_normal(shape, np.float32) / 4 for name, shape in shapes.items()}
        blobs |= {"ids": rng.integers(0, 9, 2 * rows), "lengths": np.full(rows, 2, np.int32)}
        blobs["pairs"] = np.flatnonzero(np.tri(7))
        twins = twins or Twins(net, blobs)
        twins.step(blobs)
    print(host.VECTOR_BYTES, len(twins.interpreted_operators()))
"""


@pytest.mark.parametrize("width", [width for width in (16, 32, 64) if width != host.VECTOR_BYTES])
def test_the_vector_widths_of_other_processors(width):
    """A sample: NETBUILDER_VECTOR_BYTES=16 pytest tests/compiler tries every kernel."""
    assert run_python(ONE_OF_EACH_KIND, NETBUILDER_VECTOR_BYTES=width)[0] == f"{width} 0\n"
