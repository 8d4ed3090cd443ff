"""Training as a tuned JAX script: one jitted step with donated buffers, which touches only the rows in use."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from everyday import conv_bn
from jax import lax
from jax_layers import Image, JaxLayers
from layers import Tensor
from workloads import Classifier, Dlrm, Everyday, resnet_blocks

SLOTS = {"sgd": 0, "momentum": 1, "adagrad": 1, "adam": 2}  # of state, for each parameter


def dense_stack(ops: JaxLayers, x: Tensor, name: str, relu_last: bool) -> Tensor:
    depth = sum(key.startswith(name) and key.endswith("_w") for key in ops.params)
    for i in range(depth):
        x = ops.linear(x, ops.params[f"{name}{i}_w"], ops.params[f"{name}{i}_b"], 1)
        if relu_last or i < depth - 1:
            x = ops.relu(x)
    return x


def dlrm(spec: Dlrm, ops: JaxLayers) -> Tensor:
    bottom = dense_stack(ops, ops.input("dense"), "bottom", True)
    stacked = jnp.stack([bottom, *(ops.params[f"table{t}"] for t in range(len(spec.rows)))], 1)
    lower = (stacked @ stacked.mT).reshape(spec.batch, -1).at[:, spec.pairs()].get(unique_indices=True)
    return ops.click_loss(dense_stack(ops, ops.concat([bottom, lower], 1), "top", False), ops.input("label"))


def classifier(spec: Classifier, ops: JaxLayers) -> Tensor:
    x = ops.input("data")
    if spec.kind == "lenet":
        for name in "conv0", "conv1":
            x = ops.max_pool(
                Image(
                    ops.convolve(x, ops.params[name + "_w"], (5, 5), 1, (0, 0), 1, 1).pixels + ops.params[name + "_b"]
                )
            )
    elif spec.kind == "resnet":
        x = ops.relu(conv_bn(ops, x, "stem", 3, 16, (3, 3)))
        for name, inputs, outputs, stride in resnet_blocks():
            skip = conv_bn(ops, x, name + "skip", inputs, outputs, (1, 1), stride=stride) if stride > 1 else x
            inner = ops.relu(conv_bn(ops, x, name + "a", inputs, outputs, (3, 3), stride=stride))
            x = ops.relu(ops.add(conv_bn(ops, inner, name + "b", outputs, outputs, (3, 3)), skip))
        x = ops.pool_all(x)
    return ops.class_loss(dense_stack(ops, x, "fc", False), ops.input("label"))


def everyday(spec: Everyday, ops: JaxLayers) -> Tensor:
    return spec.model(ops)


def padded(spec: Dlrm, batch: dict[str, Tensor]) -> dict[str, np.ndarray]:
    """DLRM's ragged ids as one array of [table, bag, place in the bag]. Padding is out of range, so it is dropped."""
    ids = np.concatenate([batch[f"ids{t}"] for t in range(len(spec.rows))], dtype=np.int32)
    if spec.max_lookups > 1:
        lengths = np.array([batch[f"lengths{t}"] for t in range(len(spec.rows))])
        ids, ragged = np.full((*lengths.shape, spec.max_lookups), max(spec.rows), np.int32), ids
        ids[np.arange(spec.max_lookups, dtype=np.int32) < lengths[..., None]] = ragged
    return {"dense": batch["dense"], "label": batch["label"], "ids": ids.reshape(len(spec.rows), spec.batch, -1)}


def pooled(table: Tensor, ids: Tensor) -> Tensor:
    """Sums the rows of ids [place in the bag, bag]. A loop beats segment_sum, for which XLA writes out every row."""
    first = table.at[ids[0]].get(mode="clip")  # no bag is empty
    return lax.scan(lambda total, more: (total + table.at[more].get(mode="fill", fill_value=0), None), first, ids[1:])[
        0
    ]


def updated(spec: Any, count: Tensor, grad: Tensor, held: Sequence[Tensor], ids: Tensor = None) -> Sequence[Tensor]:
    """A parameter and its state after a step. With `ids`, only those rows change, and a repeat gets every change."""
    param, *state = held
    read = (lambda x: x) if ids is None else lambda x: x.at[ids].get(mode="clip")
    add = jnp.add if ids is None else lambda x, change: x.at[ids].add(change, mode="drop", wrap_negative_indices=False)
    if spec.optimizer == "momentum":
        state = [add(state[0], grad - 0.1 * read(state[0]))]
        grad = read(state[0])
    elif spec.optimizer == "adagrad":
        state = [add(state[0], grad**2)]
        grad /= jnp.sqrt(read(state[0])) + 1e-4
    elif spec.optimizer == "adam":
        state = [add(state[0], 0.1 * (grad - read(state[0]))), add(state[1], 0.001 * (grad**2 - read(state[1])))]
        grad = jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count) * read(state[0]) / (jnp.sqrt(read(state[1])) + 1e-8)
    return add(param, -spec.rate * grad), *state


def axes_of(name: str, value: Tensor) -> tuple[int, ...]:
    """Weights are held as Flax holds them: [..., inputs, outputs]."""
    return (*range(2, value.ndim), 1, 0) if name.endswith("_w") else tuple(range(value.ndim))


def keep_freed_memory() -> None:
    """XLA allocates a step's temporaries as one block, which glibc would map and fault in anew at every step."""
    mallopt, trim_threshold, mmap_max = ctypes.CDLL(None).mallopt, -1, -4
    mallopt(trim_threshold, 2**31 - 1)
    mallopt(mmap_max, 0)


def trainer(
    spec: Any, weights: dict[str, np.ndarray], example: dict[str, np.ndarray], threads: int, variant: str
) -> tuple[Callable, Callable]:
    """Returns step(batch) -> loss and fetch(name) -> weights."""
    os.environ["NPROC"] = str(threads)  # the size of XLA's pool
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # every step waits for its loss anyway
    model = {Dlrm: dlrm, Everyday: everyday}.get(type(spec), classifier)
    tables = [name for name in weights if name.startswith("table")]

    @partial(jax.jit, donate_argnums=(0, 1))
    def train(held: dict[str, Sequence[Tensor]], count: Tensor, batch: dict[str, Tensor]) -> tuple[Any, ...]:
        ids = {
            name: batch["ids"][int(name[5:])].T if model is dlrm else batch["ids" + name[5:]][None] for name in tables
        }
        used = {name: pooled(param, ids[name]) if name in ids else param for name, (param, *_) in held.items()}
        loss, grads = jax.value_and_grad(lambda used: model(spec, JaxLayers(used, batch)))(used)

        def moved(name: str) -> Sequence[Tensor]:
            update = partial(updated, spec, count, grads[name])
            return (
                lax.scan(lambda *pair: (update(*pair), None), held[name], ids[name])[0]
                if name in ids
                else update(held[name])
            )

        return {name: moved(name) for name in held}, count + 1, loss

    held = {name: jnp.array(value.transpose(axes_of(name, value))) for name, value in weights.items()}
    held = {
        name: (param, *(jnp.zeros_like(param) for _ in range(SLOTS[spec.optimizer]))) for name, param in held.items()
    }
    count = jnp.float32(2)  # Caffe2's Adam counts its first step as 2
    keep_freed_memory()

    def step(batch: dict[str, Tensor]) -> float:
        nonlocal held, count
        held, count, loss = train(held, count, padded(spec, batch) if model is dlrm else batch)
        return float(loss)

    return step, lambda name: np.array(held[name][0]).transpose(np.argsort(axes_of(name, held[name][0])))
