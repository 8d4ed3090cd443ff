"""A save removes only what it can prove is its own and stale."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import workspace
from netbuilder import core, distributed, model_helper
from netbuilder.distributed import manifests
from operators import NetError
from tests.support.files import die_at, in_child, on_linux

pytestmark = on_linux


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = model_helper.ModelHelper("saved")
    made.AddParameter(core.BlobReference("w"))
    return made


def save(model, value, folder="run"):
    workspace.FeedBlob("w", np.float32([value]))
    distributed.save_checkpoint(model, folder)


def restored(model, folder="run"):
    distributed.restore_checkpoint(model, folder)
    return workspace.FetchBlob("w").item()


def parts(folder="run"):
    return sorted(Path(folder).glob("rank-*"))


@pytest.mark.parametrize("keep", [os.rename, shutil.copy, os.link])
def test_a_manifest_under_another_name_keeps_its_files(model, keep):
    save(model, 1)
    keep("run/manifest.json", "run/best")
    save(model, 2)
    save(model, 3)
    assert (restored(model), len(parts())) == (3, 2)
    os.replace("run/best", "run/manifest.json")
    assert restored(model) == 1


def test_a_file_that_is_linked_to_or_was_copied_in_stays(model):
    save(model, 1, "other")
    save(model, 2)
    os.symlink(parts()[0].name, "run/best.safetensors")
    copied = shutil.copy(parts("other")[0], "run")
    save(model, 3)
    assert os.path.exists("run/best.safetensors") and os.path.exists(copied)


def test_a_folder_of_links_leaves_the_checkpoint_behind_it_whole(model):
    save(model, 1, "best")
    os.mkdir("run")
    for name in os.listdir("best"):
        os.symlink(f"../best/{name}", f"run/{name}")
    save(model, 2)
    assert (restored(model, "best"), restored(model)) == (1, 2)


@pytest.mark.parametrize("content", ['{"name": "my app"}', '{"format_version": 2}', "[" * 9999])
def test_another_programs_manifest_is_not_replaced(model, content):
    os.mkdir("run")
    Path("run/manifest.json").write_text(content)
    with pytest.raises(NetError, match=r"move its manifest\.json away"):
        save(model, 1)
    assert (os.listdir("run"), Path("run/manifest.json").read_text()) == (["manifest.json"], content)


def test_the_files_of_a_save_that_is_under_way_stay(model):
    os.mkdir("run")
    with manifests.PARTS.saving(Path("run")) as claim:
        claim([(theirs := Path("run", f"rank-0.{'0' * 12}.safetensors")).name])
        theirs.touch()
        save(model, 1)
        assert theirs.exists()
    assert not theirs.exists() and restored(model) == 1


@pytest.mark.parametrize(("name", "call", "survivor"), [("replace", 0, 1), ("replace", 1, 1), ("unlink", 2, 2)])
def test_the_next_save_clears_up_after_a_kill(model, name, call, survivor):
    save(model, 1)
    assert in_child(lambda: (die_at(call, name), save(model, 2))) == -9
    assert restored(model) == survivor
    save(model, 3)
    assert len(parts()) == 1 and not [*Path("run").glob(".[gr]*")]
