"""`python -m tests.netbuilder.onnx.exporting.minilm` fine-tunes MiniLM for a step, exports it, and compares the file in
onnxruntime at another length. It downloads the model, so it needs `huggingface_hub` and is no part of `make test`."""

import tempfile
from pathlib import Path

import numpy as np

import brew
import netbuilder.onnx
import workspace
from netbuilder import model_helper, optimizer, stages, trainable
from tests.support import exporting as running

STATES = "last_hidden_state"


def batch(count, length):
    ids, mask = np.random.default_rng(length).integers(1000, 30000, (count, length)), np.ones((count, length), np.int64)
    mask[0, -2:] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def main():
    from huggingface_hub import hf_hub_download

    source = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model = trainable.from_onnx(source)
    scores = brew.fc(model, STATES, "scores", 384, 5, axis=2)
    _, loss = model.net.SoftmaxWithLoss([scores, "labels", "weights"], ["probabilities", "loss"], axis=2)
    adamw = optimizer.AdamOptimizer(0.001, stages=[stages.clip_norm(1.0), stages.decoupled_weight_decay(0.01)])
    adamw.minimize(model, loss)
    mask = (first := batch(2, 8))["attention_mask"]
    running.feed(first | {"labels": np.where(mask, 1, -100), "weights": mask.astype(np.float32)})
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    predictor, _ = model_helper.ExtractPredictorNet(model.net.Proto(), list(first), [STATES])
    with tempfile.TemporaryDirectory() as folder:
        netbuilder.onnx.export(model, path := Path(folder, "tuned.onnx"))
        tuned = running.assert_same_as_net(running.session(path), predictor, second := batch(3, 21))[STATES]
    untuned = running.run(running.session(source), second)[STATES]
    gap, moved = abs(tuned - workspace.FetchBlob(STATES)).max(), abs(tuned - untuned).max()
    assert moved > 1000 * gap
    print(f"onnxruntime differs from the tuned net by {gap:.1e}, and from the untuned model by {moved:.1e}")


if __name__ == "__main__":
    main()
