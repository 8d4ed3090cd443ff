"""Twelve ordinary models, each written once for all engines. Each returns its loss."""

from __future__ import annotations

from collections.abc import Sequence

from layers import Layers, Tensor


def mlp(ops: Layers, x: Tensor, name: str, widths: Sequence[int], axis: int = 1) -> Tensor:
    for i, (a, b) in enumerate(zip(widths, widths[1:])):
        x = ops.fc(x if i == 0 else ops.relu(x), f"{name}{i}", a, b, axis)
    return x


def deepfm(ops: Layers, fields: int = 26, width: int = 16) -> Tensor:
    vectors = ops.embed(0, 2_000_000, (-1, fields, width))
    pairs = ops.sub(ops.square(ops.sum(vectors, 1)), ops.sum(ops.square(vectors), 1))
    deep = mlp(ops, ops.reshape(vectors, (-1, fields * width)), "deep", (fields * width, 128, 64, 1))
    return ops.click_loss(ops.add(deep, ops.scale(ops.reshape(ops.sum(pairs, 1), (-1, 1)), 0.05)), ops.input("mask"))


def dcn(ops: Layers, width: int = 26 * 8 + 13) -> Tensor:
    first = x = ops.concat([ops.reshape(ops.embed(0, 2_000_000, (-1, 26, 8)), (-1, 208)), ops.input("dense")], 1)
    for i in range(3):
        x = ops.add(ops.mul(first, ops.fc(ops.fc(x, f"down{i}", width, 32), f"up{i}", 32, width)), x)
    return ops.click_loss(mlp(ops, x, "top", (width, 128, 1)), ops.input("mask"))


def din(ops: Layers, length: int = 50, width: int = 32) -> Tensor:
    seen, offer = ops.embed(0, 1_000_000, (-1, length, width)), ops.embed(1, 1_000_000, (-1, 1, width))
    joined = ops.concat([seen, ops.sub(seen, offer), ops.mul(seen, offer)], 2)
    scores = ops.fc(ops.sigmoid(ops.fc(joined, "attend0", 3 * width, 36, 2)), "attend1", 36, 1, 2)
    interest = ops.matmul(ops.reshape(ops.softmax(ops.reshape(scores, (-1, length)), 1), (-1, 1, length)), seen)
    both = ops.reshape(ops.concat([interest, offer], 2), (-1, 2 * width))
    return ops.click_loss(mlp(ops, both, "top", (2 * width, 200, 80, 1)), ops.input("mask"))


def two_towers(ops: Layers, batch: int = 1024) -> Tensor:
    user, item = (ops.unit(mlp(ops, ops.embed(t, 1_000_000, (-1, 64)), f"tower{t}", (64, 128, 64))) for t in range(2))
    scores = ops.matmul(ops.reshape(user, (1, batch, 64)), ops.reshape(item, (1, batch, 64)), transposed=True)
    return ops.class_loss(ops.scale(ops.reshape(scores, (batch, batch)), 10.0), ops.input("label"))


def word2vec(ops: Layers, width: int = 100) -> Tensor:
    word, others = ops.embed(0, 500_000, (-1, 1, width)), ops.embed(1, 500_000, (-1, 6, width))
    return ops.click_loss(ops.sum(ops.mul(others, word), 2), ops.input("mask"))


def transformer(ops: Layers, length: int = 64, width: int = 128, heads: int = 4, layers: int = 2) -> Tensor:
    x = ops.add(ops.embed(0, 200_000, (-1, length, width)), ops.param("places", (length, width)))
    for i in range(layers):
        h = ops.norm("layer", x, f"before{i}", width)
        q, k, v = (
            ops.reshape(ops.fc(h, f"{part}{i}", width, width, 2), (-1, length, heads, width // heads)) for part in "qkv"
        )
        mixed = ops.attend(*(ops.transpose(part, (0, 2, 1, 3)) for part in (q, k, v)), width // heads)
        x = ops.add(
            x, ops.fc(ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, length, width)), f"out{i}", width, width, 2)
        )
        h = ops.gelu(ops.fc(ops.norm("layer", x, f"after{i}", width), f"wide{i}", width, 4 * width, 2))
        x = ops.add(x, ops.fc(h, f"narrow{i}", 4 * width, width, 2))
    return ops.class_loss(ops.fc(ops.mean(x, 1), "head", width, 10), ops.input("label"))


def text_cnn(ops: Layers, length: int = 100, width: int = 64) -> Tensor:
    x = ops.transpose(ops.embed(0, 500_000, (-1, length, width)), (0, 2, 1))
    found = [ops.max_last(ops.relu(ops.conv(x, f"conv{k}", width, 64, (k,)))) for k in (3, 5)]
    return ops.class_loss(ops.fc(ops.concat(found, 1), "head", 128, 10), ops.input("label"))


def conv_bn(
    ops: Layers, x: Tensor, name: str, inputs: int, outputs: int, kernel: Sequence[int], **window: int
) -> Tensor:
    return ops.norm("batch", ops.conv(x, name, inputs, outputs, kernel, **window), name + "_bn", outputs)


def mobilenet(ops: Layers, widths: Sequence[int] = (16, 24, 24, 32, 32, 64)) -> Tensor:
    x = ops.relu6(conv_bn(ops, ops.input("data"), "stem", 3, widths[0], (3, 3), stride=2))
    for i, (a, b) in enumerate(zip(widths, widths[1:])):
        h = ops.relu6(conv_bn(ops, x, f"expand{i}", a, 4 * a, (1, 1)))
        h = ops.relu6(conv_bn(ops, h, f"depth{i}", 4 * a, 4 * a, (3, 3), group=4 * a, stride=1 if a == b else 2))
        h = conv_bn(ops, h, f"project{i}", 4 * a, b, (1, 1))
        x = ops.add(x, h) if a == b else h
    return ops.class_loss(ops.fc(ops.pool_all(x), "head", widths[-1], 10), ops.input("label"))


def unet(ops: Layers) -> Tensor:
    def block(x: Tensor, name: str, a: int, b: int, **window: int) -> Tensor:
        return ops.leaky_relu(ops.norm("group", ops.conv(x, name, a, b, (3, 3), **window), name + "_gn", b))

    top = block(ops.input("data"), "top", 3, 16)
    low = block(block(ops.max_pool(top), "down", 16, 32), "wide", 32, 32, dilation=2)
    joined = block(ops.concat([ops.upconv(low, "up", 32, 16), top], 1), "join", 32, 16)
    return ops.click_loss(ops.reshape(ops.conv(joined, "head", 16, 1, (1, 1)), (-1, 64 * 64)), ops.input("mask"))


def video(ops: Layers) -> Tensor:
    x = ops.relu(conv_bn(ops, ops.input("data"), "first", 3, 16, (3, 3, 3), stride=2))
    x = ops.relu(conv_bn(ops, ops.relu(conv_bn(ops, x, "space", 16, 32, (1, 3, 3))), "time", 32, 32, (3, 1, 1)))
    return ops.class_loss(ops.fc(ops.mean(ops.reshape(x, (4, 32, -1)), 2), "head", 32, 10), ops.input("label"))


def vae(ops: Layers) -> Tensor:
    hidden = ops.elu(ops.fc(ops.input("mask"), "encode", 196, 96))
    centre, spread = ops.fc(hidden, "centre", 96, 16), ops.fc(hidden, "spread", 96, 16)
    code = ops.add(centre, ops.mul(ops.exp(ops.scale(spread, 0.5)), ops.input("noise")))
    rebuilt = ops.click_loss(ops.fc(ops.elu(ops.fc(code, "decode", 16, 96)), "pixels", 96, 196), ops.input("mask"))
    return ops.add(rebuilt, ops.scale(ops.average(ops.sub(ops.add(ops.exp(spread), ops.square(centre)), spread)), 0.05))


def experts(ops: Layers, count: int = 4) -> Tensor:
    x = ops.tanh(ops.fc(ops.input("data"), "stem", 100, 64))
    each = ops.reshape(ops.relu(ops.fc(x, "experts", 64, count * 32)), (-1, count, 32))
    losses = []
    for task in range(2):
        gate = ops.reshape(ops.softmax(ops.fc(x, f"gate{task}", 64, count), 1), (-1, count, 1))
        losses.append(
            ops.click_loss(
                mlp(ops, ops.sum(ops.mul(each, gate), 1), f"task{task}", (32, 16, 1)), ops.input(f"mask{task}")
            )
        )
    return ops.add(*losses)
