"""Rescues a classifier that is left as an init_net.pb and a predict_net.pb: inspect, run, fine-tune and convert.

python tutorials/06_rescue_a_model.py                                                  # makes a small pair first
python tutorials/06_rescue_a_model.py init_net.pb predict_net.pb --shape 3x227x227     # yours

The new task is to tell the digits 5 to 9 apart, stretched to the model's input. Put your own in `new_task`.
"""

import argparse
import itertools
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import course
import images
import numpy as np
import old_model
from tqdm import tqdm

from netbuilder import (
    brew,
    caffe2_pb2,
    command_line,
    files,
    mobile_exporter,
    model_helper,
    optimizer,
    trainable,
    workspace,
)

NEW_CLASSES = 5


def command(*arguments: object) -> None:
    """As if typed in a shell."""
    print("\n$ netbuilder", *arguments, flush=True)
    if status := command_line.main([str(argument) for argument in arguments]):
        sys.exit(status)


def new_task(shape: Sequence[int]) -> images.Examples:
    digits = images.digits()
    pixels, labels = digits.take(digits.labels >= 5)
    if len(shape) == 3:
        rows, columns = (np.arange(size) * 8 // size for size in shape[1:])
        stretched = pixels[:, :, rows[:, None], columns]
    else:
        stretched = pixels.reshape(-1, 64)[:, np.arange(shape[-1]) * 64 // shape[-1]]
    return images.Examples(np.broadcast_to(stretched, (len(labels), *shape)), labels - 5)


def with_new_head(init_net: caffe2_pb2.NetDef, predict_net: caffe2_pb2.NetDef, data: str) -> model_helper.ModelHelper:
    """Cuts the net before its last layer, and adds one for our classes. The old weights are where training starts."""
    layers = [op for op in predict_net.op if op.type in ("FC", "Conv")]
    if len(layers) < 2:
        sys.exit("error: there is no head to replace, since the net has fewer than two FC or Conv layers")
    features = layers[-1].input[0]
    print(f"The new head reads '{features}'.")
    model = trainable.from_nets(init_net, predict_net, inputs=[data], outputs=[features], is_test=True)
    if layers[-1].type == "Conv":
        features = brew.average_pool(model, features, "new_pool", global_pooling=True)
    shapes, _ = workspace.InferShapesAndTypes([model.param_init_net, model.net])
    brew.fc(model, features, "new_scores", math.prod(shapes[str(features)][1:]), NEW_CLASSES)
    return model


def fine_tune(
    model: model_helper.ModelHelper, data: str, examples: images.Examples, steps: int
) -> tuple[caffe2_pb2.NetDef, caffe2_pb2.NetDef]:
    """Returns the tuned model as a new pair of nets."""
    training, test = examples.split()
    test_net = model.net.Clone("tuned")
    test_net.Proto().external_output[:] = ["new_scores"]
    _, loss = model.net.SoftmaxWithLoss(["new_scores", "label"], ["new_belief", "new_loss"])
    body, head = model.params[:-2], model.params[-2:]
    optimizer.AdamOptimizer(0.01).minimize(model, loss, head)
    optimizer.AdamOptimizer(0.001).minimize(model, loss, body)  # gently; leave this line out to freeze the body

    model.param_init_net.set_rand_seed(1)
    workspace.RunNetOnce(model.param_init_net)
    for net in model.net, test_net:
        workspace.CreateNet(net, input_blobs=[data, "label"])
    print(f"Test accuracy before fine-tuning: {images.accuracy(test_net, test, 'new_scores', data):.2%}")
    batches = (batch for epoch in itertools.count() for batch in training.batches(seed=epoch, size=16))
    for batch in tqdm(itertools.islice(batches, steps), "fine-tuning", steps, leave=False, disable=None):
        batch.feed(data)
        workspace.RunNet(model.net)
    print(f"Test accuracy after {steps} steps: {images.accuracy(test_net, test, 'new_scores', data):.2%}")
    return mobile_exporter.Export(workspace, test_net, model.GetAllParams())


def lesson(options: argparse.Namespace) -> None:
    if len(options.model) not in (0, 2) or bool(options.model) != bool(options.shape):
        sys.exit("error: give an init net, a predict net and --shape, or none of them")
    tuned = options.output / "tuned_init_net.pb", options.output / "tuned_predict_net.pb"
    if {path.resolve() for path in tuned} & {path.resolve() for path in options.model}:
        sys.exit("error: the tuned model would replace the one given; choose another --output")
    paths, shape = options.model or old_model.write(options.output), options.shape or [1, 8, 8]

    # 1. Inspect. Reading the files runs nothing, and `device_option` overrides the devices that they name. A net is a
    # program, so look first: `inspect` fails if an operator is unknown or would write files.
    init_net, predict_net = files.load_model(paths[0], paths[1], device_option=course.device(options))
    data = options.input or next((blob for op in predict_net.op for blob in op.input), "data")
    one_example = f"{data}:1x{'x'.join(map(str, shape))}"
    command("inspect", *paths, "--input", one_example)

    # 2. Run. A Predictor keeps the weights in a workspace of its own.
    examples = new_task(shape)
    outputs = workspace.Predictor(init_net, predict_net).run({data: examples.data[:4]})
    print("\nFor 4 examples, the old model gives outputs of shape", *(output.shape for output in outputs))

    # 3. Fine-tune. Shape inference finds the width of the features from the input that is fed.
    examples.take(slice(1)).feed(data)
    files.save_model(*fine_tune(with_new_head(init_net, predict_net, data), data, examples, options.steps), *tuned)
    print("Wrote", *tuned)

    # 4. Convert both models to ONNX. The command checks each file in onnxruntime.
    command("convert", *paths, "--input", one_example, "-o", options.output / "old.onnx")
    command("convert", *tuned, "--input", one_example, "-o", options.output / "tuned.onnx")


def sizes(text: str) -> list[int]:
    shape = [course.positive(size) for size in text.lower().split("x")]
    if len(shape) not in (1, 3):
        raise argparse.ArgumentTypeError(f"{text!r} is neither CHANNELSxHEIGHTxWIDTH nor the length of a vector")
    return shape


def main(arguments: Sequence[str] | None = None) -> None:
    parser = course.new_parser(__file__, __doc__)
    parser.add_argument("model", nargs="*", type=Path, metavar="NET", help="an init net and a predict net")
    parser.add_argument("--shape", type=sizes, help="of one example, which the files do not record: 3x227x227 or 784")
    parser.add_argument("--input", metavar="BLOB", help="default: the first blob that the predict net reads")
    parser.add_argument("--steps", type=course.positive, default=100)
    course.run(lesson, parser, arguments)


if __name__ == "__main__":
    main()
