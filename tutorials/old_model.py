"""Makes something to rescue: a pair of files, as a Caffe2 script on a GPU machine would have left them."""

from pathlib import Path

import images

from netbuilder import brew, caffe2_pb2, core, files, mobile_exporter, model_helper, optimizer, workspace

CLASSES = 5


def write(folder: Path) -> tuple[Path, Path]:
    """Trains a small convnet on the digits 0 to 4. Returns the paths of its init net and its predict net."""
    model = model_helper.ModelHelper("low_digits", arg_scope={"order": "NCHW", "use_cudnn": True})
    x = brew.relu(model, brew.conv(model, "data", "conv1", 1, 16, kernel=3, pad=1), "conv1")
    x = brew.max_pool(model, x, "pool1", kernel=2, stride=2)
    x = brew.relu(model, brew.fc(model, x, "fc2", 16 * 4 * 4, 64), "fc2")
    belief = brew.softmax(model, brew.fc(model, x, "fc3", 64, CLASSES), "prob")
    deployed = model.net.Clone("low_digits_deploy")
    model.AddGradientOperators([model.AveragedLoss(model.LabelCrossEntropy([belief, "label"], "xent"), "loss")])
    optimizer.build_adam(model, 0.01)

    digits = images.digits()
    digits.take(digits.labels < CLASSES).take(slice(256)).feed()
    model.param_init_net.set_rand_seed(1)
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    workspace.RunNet(model.net, 20)

    init_net, predict_net = mobile_exporter.Export(workspace, deployed, model.params)
    for net in init_net, predict_net:
        for holder in net, *net.op:
            holder.device_option.CopyFrom(core.DeviceOption(caffe2_pb2.CUDA, 3))  # a card that few machines have
    paths = folder / "old_init_net.pb", folder / "old_predict_net.pb"
    files.save_model(init_net, predict_net, *paths)
    workspace.ResetWorkspace()
    return paths
