"""Several workspaces, and the rules for creating and running nets."""

import gc
import weakref

import numpy as np
import pytest

import workspace
from netbuilder import core, dyndep
from operators.core import threads
from tests.support import compiled_models as models
from tests.support.running import feed
from workspace.current import current


def doubling():
    net = core.Net("doubling")
    net.Scale("x", "x", scale=2.0)
    return net


def test_workspaces_keep_their_own_blobs_and_nets(engine):
    net = doubling()
    feed(x=np.float32([1]))
    workspace.CreateNet(net)
    with pytest.raises(RuntimeError, match="pass True to create it"):
        workspace.SwitchWorkspace("never made")
    with pytest.raises(ZeroDivisionError), workspace.WorkspaceGuard("other"):
        assert (workspace.CurrentWorkspace(), workspace.Blobs(), workspace.Nets()) == ("other", [], [])
        feed(x=np.float32([10]))
        workspace.CreateNet(net)
        workspace.RunNet(net, 2)
        assert workspace.FetchBlob("x") == 40
        workspace.ResetWorkspace()
        raise ZeroDivisionError
    assert workspace.CurrentWorkspace() == "default" and "other" in workspace.Workspaces()
    assert workspace.RunNet(net) is True and workspace.FetchBlob("x") == 2


def test_a_workspace_object_stands_apart():
    space = workspace.C.Workspace()
    space.create_blob("x").feed(np.float32([1]))
    space.run(doubling())
    space.run(core.CreateOperator("Scale", "x", "x", scale=3.0))
    space.run(core.execution_step("twice", doubling(), num_iter=2))
    space.create_net(doubling()).run()
    assert space.blobs["x"].fetch() == 48 and workspace.Blobs() == []


def test_a_reset_frees_the_memory_at_once(engine):
    model = models.dlrm(width=5000)
    feed(**models.dlrm_batch(np.random.default_rng(0), 4))
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    workspace.RunNet(model.net, 2)
    memory = weakref.ref(current().blob("table1").value)
    gc.disable()
    try:
        workspace.ResetWorkspace()
        assert memory() is None
    finally:
        gc.enable()


def test_the_root_folder_is_created_and_kept(tmp_path):
    workspace.ResetWorkspace(tmp_path / "a" / "b")
    workspace.ResetWorkspace()
    assert workspace.RootFolder() == str(tmp_path / "a" / "b") and (tmp_path / "a" / "b").is_dir()
    feed(x="kept")
    (tmp_path / "file").touch()
    with pytest.raises(RuntimeError, match=r"cannot make the folder .*file"):
        workspace.ResetWorkspace(tmp_path / "file")
    assert workspace.HasBlob("x")


def test_create_net_takes_a_snapshot_and_makes_empty_outputs(engine):
    net = core.Net("n")
    net.Relu("x", "y")
    with pytest.raises(RuntimeError, match="no blob 'x'"):
        workspace.CreateNet(net)
    with pytest.raises(RuntimeError, match="call CreateNet first"):
        workspace.RunNet(net)
    assert workspace.Blobs() == []
    assert workspace.CreateNet(net, input_blobs=["x"]) is True and workspace.Blobs() == ["x", "y"]
    net.Relu("y", "z")
    feed(x=np.float32([1]))
    with pytest.warns(UserWarning, match="added since CreateNet"):
        workspace.RunNet(net.Name())
    assert not workspace.HasBlob("z")
    with pytest.raises(RuntimeError, match="overwrite=True"):
        workspace.CreateNet(net)
    workspace.CreateNet(net, overwrite=True)
    workspace.RunNet(net.Proto())
    assert workspace.FetchBlob("z") == 1


def test_a_failed_overwrite_keeps_the_old_net():
    net = doubling()
    feed(x=np.float32([1]))
    workspace.CreateNet(net)
    net.Relu("missing", "y")
    with pytest.raises(RuntimeError):
        workspace.CreateNet(net, overwrite=True)
    with pytest.warns(UserWarning, match="added since CreateNet"):
        assert workspace.RunNet(net) and workspace.FetchBlob("x") == 2


def test_a_list_of_external_inputs_must_be_complete_or_empty():
    net = core.Net("n")
    net.Add(["a", "b"], "c")
    feed(a=np.array([1]), b=np.array([2]))
    del net.Proto().external_input[1]
    with pytest.raises(RuntimeError, match=r"'b' is neither .* listed in external_input"):
        workspace.RunNetOnce(net)
    del net.Proto().external_input[0]
    assert workspace.RunNetOnce(net) and workspace.FetchBlob("c") == 3


def test_run_net_once_takes_a_net_in_any_form():
    net = doubling()
    feed(x=np.float32([1]))
    assert all(workspace.RunNetOnce(form) for form in (net, net.Proto(), net.Proto().SerializeToString()))
    assert workspace.FetchBlob("x") == 8 and workspace.Nets() == []
    for wrong, complaint in (b"\xff\xff", "not a serialized NetDef"), (3, "found int"):
        with pytest.raises(RuntimeError, match=complaint):
            workspace.RunNetOnce(wrong)
    net.Proto().type = "dagg"
    with pytest.raises(RuntimeError, match="Did you mean 'dag'"):
        workspace.RunNetOnce(net)


def test_global_init_takes_any_flags_again_and_again(use_threads):
    for count in 3, 1:
        core.GlobalInit(["caffe2", "--log_dir=/nowhere", "-x", f"--caffe2_omp_num_threads={count}"])
        assert threads.count() == count


def test_a_missing_operator_library_only_prints_a_line(capsys):
    dyndep.InitOpsLibrary("missing.so")
    assert "missing.so" in "".join(capsys.readouterr())


def test_the_engine_is_chosen_when_a_net_is_created(monkeypatch):
    monkeypatch.setenv("NETBUILDER_ENGINE", "compiler")
    feed(x=np.float32([1]))
    with workspace.engine("interpreter"):
        interpreted = current().create_net(doubling())
    compiled = current().create_net(doubling())
    interpreted.run(), compiled.run()
    assert str(interpreted).startswith("reference: Scale") and str(compiled).startswith("native")
    monkeypatch.setenv("NETBUILDER_ENGINE", "compile")
    with pytest.raises(RuntimeError, match="Did you mean 'compiler'"):
        workspace.RunNetOnce(doubling())


@pytest.mark.parametrize("refer", [lambda net: net, str], ids=["net", "name"])
def test_running_a_net_that_has_grown_since_its_creation_warns_once(refer):
    net = core.Net("growing")
    net.ConstantFill([], "x", shape=[1])
    workspace.CreateNet(net)
    net.Exp("x", "y")
    with pytest.warns(UserWarning, match="without the 1 operator.* added since CreateNet") as warned:
        workspace.RunNet(refer(net))
        workspace.RunNet(refer(net))
        workspace.CreateNet(net, overwrite=True)
        workspace.RunNet(refer(net))
    assert len(warned) == 1 and workspace.FetchBlob("y") == 1
