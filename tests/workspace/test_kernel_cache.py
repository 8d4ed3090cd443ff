"""Compiling with a cold cache, in child processes: odd installs, races, damage, and every vector width."""

import shutil
import sys

import pytest

from tests.support.running import ROOT, finish, run_python, start_python
from workspace.compiler.cpu import host

COMPILED, LOADED = ("[0. 2.] compiled\n", ""), ("[0. 2.] loaded\n", "")

SMALLEST = """
    import numpy as np, workspace
    from netbuilder import core
    from workspace.compiler.cpu import compiling
    texts, compile = [], compiling._compiled
    compiling._compiled = lambda text: texts.append(text) or compile(text)
    net = core.Net("n")
    net.Relu("x", "y")
    workspace.FeedBlob("x", np.float32([-1, 2]))
    with workspace.engine("compiler"):
        workspace.RunNetOnce(net)
    print(workspace.FetchBlob("y"), "compiled" if texts else "loaded")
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
    options = {"folder": tmp_path, "path": install, "NETBUILDER_CACHE_DIR": None, "XDG_CACHE_HOME": tmp_path / "cache"}
    results = list(map(finish, [start_python(SMALLEST, **options) for _ in range(3)]))
    assert COMPILED in results and set(results) <= {COMPILED, LOADED}
    assert run_python(SMALLEST, **options) == LOADED and any((tmp_path / "cache" / "netbuilder").iterdir())
    assert set(install.rglob("*")) == before


def test_a_damaged_cache_is_made_again(tmp_path):
    options = {"NETBUILDER_CACHE_DIR": tmp_path}
    run_python(SMALLEST, **options)
    kept = {path: path.read_bytes() for path in sorted(tmp_path.rglob("*")) if path.is_file()}
    damages = [
        lambda data: data[:100] + bytes(64) + data[164:],
        lambda data: data[: len(data) // 2],
        lambda data: next(other for other in kept.values() if other != data),
    ]
    assert len(kept) > 1
    for damage in damages:
        for path, data in kept.items():
            path.write_bytes(damage(data))
        assert run_python(SMALLEST, **options) == COMPILED
        assert {path: path.read_bytes() for path in kept} == kept


READ_ONLY = """
    import os, sys

    def refuse_writes(event, arguments):  # permissions would not stop root
        is_write = event in ("os.mkdir", "os.rename") or event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_write and str(arguments[0]).startswith(os.environ["NETBUILDER_CACHE_DIR"]):
            raise PermissionError

    sys.addaudithook(refuse_writes)
"""


def test_a_read_only_cache_serves_what_it_has(tmp_path):
    assert run_python(READ_ONLY + SMALLEST, NETBUILDER_CACHE_DIR=tmp_path) == COMPILED and not any(tmp_path.iterdir())
    run_python(SMALLEST, NETBUILDER_CACHE_DIR=tmp_path)
    assert run_python(READ_ONLY + SMALLEST, NETBUILDER_CACHE_DIR=tmp_path) == LOADED


ONE_OF_EACH_KIND = """
    import numpy as np
    from netbuilder import core
    from workspace.compiler.cpu import host
    from tests.support import compiled_models as models
    from tests.workspace.compiler import test_functions, test_products
    from tests.support.twins import Twins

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
    model = models.convnet()
    Twins(model.net, models.image_batch(rng, 4), model.param_init_net).step()
    test_products.product(*test_products.factors(70, 150, 90, "float32", 0.3), flips=(1, 1))
    test_functions.test_accuracy("tanh", "float32")
    print(host.VECTOR_BYTES, len(twins.fell_back))
"""


@pytest.mark.parametrize("width", [width for width in (16, 32, 64) if width != host.VECTOR_BYTES])
def test_the_vector_widths_of_other_processors(width):
    """A sample: NETBUILDER_VECTOR_BYTES=16 pytest tests/workspace/compiler tries every kernel."""
    assert run_python(ONE_OF_EACH_KIND, NETBUILDER_VECTOR_BYTES=width)[0] == f"{width} 0\n"
