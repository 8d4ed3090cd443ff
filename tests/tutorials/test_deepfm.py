import importlib
import re

import onnx
import pytest

import workspace

deepfm = importlib.import_module("08_deepfm")


def test_it_stops_early_resumes_bit_for_bit_and_scores_the_same_in_onnxruntime(tmp_path, capsys, monkeypatch):
    def lesson(folder):
        workspace.ResetWorkspace()
        deepfm.main(["--rows", "6000", "--output", str(tmp_path / folder)])
        return capsys.readouterr().out.replace(folder, "")

    def run_until_the_power_fails(model, batch, run=deepfm.run, runs=iter(range(17))):  # noqa: B008
        if next(runs, None) is None:
            raise KeyboardInterrupt
        run(model, batch)

    monkeypatch.setattr(deepfm, "SAVE_EVERY", 10)
    with workspace.engine("interpreter"):
        printed = lesson("unbroken")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(deepfm, "run", run_until_the_power_fails)
            lesson("resumed")
        assert (tmp_path / "resumed" / "last.safetensors").exists() and lesson("resumed") == printed

    epochs = re.findall(r"held out (\S+), AUC (\S+)", printed)
    best = int(re.search(r"model of epoch (\d+)", printed)[1])
    assert len(epochs) == best + deepfm.PATIENCE and min(epochs) == epochs[best - 1] and float(min(epochs)[1]) > 0.6
    assert float(printed.split()[-1]) < 1e-5
    unbroken, resumed = (
        onnx.load(tmp_path / name / "deepfm.onnx").graph.initializer for name in ("unbroken", "resumed")
    )
    assert list(unbroken) == list(resumed)
    assert sum(each.data_type == onnx.TensorProto.UINT8 for each in resumed) >= len(deepfm.CATEGORIES)
