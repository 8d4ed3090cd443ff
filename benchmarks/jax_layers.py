"""`Layers` as a JAX script would write them, with images held channels-last from one layer to the next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn
from layers import Layers, Tensor


class Image(NamedTuple):
    """Stands for [batch, channels, ...], and holds [batch, ..., channels]."""

    pixels: jax.Array


def pixels(x: Tensor) -> Tensor:
    return x.pixels if isinstance(x, Image) else jnp.moveaxis(x, 1, -1)


def plain(x: Tensor) -> Tensor:
    return jnp.moveaxis(x.pixels, -1, 1) if isinstance(x, Image) else x


def elementwise(function: Callable) -> Callable:
    def layer(self, *inputs: Tensor) -> Tensor:
        return Image(function(*map(pixels, inputs))) if any(isinstance(x, Image) for x in inputs) else function(*inputs)

    return layer


def on_plain(function: Callable) -> Callable:
    return lambda self, x, *settings: function(plain(x), *settings)


def depthwise(x: Tensor, w: Tensor, stride: int, dilation: int) -> Tensor:
    """A sum of shifted images: on a CPU, XLA's own grouped convolution is many times slower."""
    reach = [size - dilation * (k - 1) for size, k in zip(x.shape[1:-1], w.shape)]

    def shifted(tap: tuple[int, ...]) -> Tensor:
        return x[(slice(None), *(slice(dilation * t, dilation * t + n, stride) for t, n in zip(tap, reach)))]

    return sum(shifted(tap) * w[tap][0] for tap in np.ndindex(w.shape[:-2]))


class JaxLayers(Layers):
    """In `params`, each table is replaced by its looked-up rows, so that it gets no dense gradient."""

    add, sub, mul, relu, relu6, elu, sigmoid, tanh, exp, square = map(
        elementwise,
        (jnp.add, jnp.subtract, jnp.multiply, nn.relu, nn.relu6, nn.elu, nn.sigmoid, jnp.tanh, jnp.exp, jnp.square),
    )
    gelu, leaky_relu = (
        elementwise(lambda x: nn.gelu(x, approximate=False)),
        elementwise(lambda x: nn.leaky_relu(x, 0.1)),
    )
    sum, mean, reshape, transpose, scale, softmax, average = map(
        on_plain, (jnp.sum, jnp.mean, jnp.reshape, jnp.transpose, jnp.multiply, nn.softmax, jnp.mean)
    )

    def __init__(self, params: dict[str, Tensor], batch: dict[str, Tensor]) -> None:
        self.params, self.batch = params, batch

    def input(self, name: str) -> Tensor:
        return self.batch[name]

    def param(self, name: str, shape: Sequence[int], fill: float | None = None) -> Tensor:
        return self.params[name]

    def embed(self, number: int, rows: int, shape: Sequence[int]) -> Tensor:
        return self.params[f"table{number}"].reshape(shape)

    def linear(self, x: Tensor, w: Tensor, b: Tensor, axis: int) -> Tensor:
        x = plain(x)
        return (x.reshape(-1, len(w)) @ w + b).reshape(*x.shape[:axis], -1)

    def convolve(
        self, x: Tensor, w: Tensor, kernel: Sequence[int], stride: int, pads: Sequence[int], group: int, dilation: int
    ) -> Tensor:
        x, axes, pads = pixels(x), "DHW"[-len(kernel) :], [(pad, pad) for pad in pads]
        if group > 1 and group == x.shape[-1] == w.shape[-1]:
            return Image(depthwise(jnp.pad(x, [(0, 0), *pads, (0, 0)]), w, stride, dilation))
        settings = [stride] * len(axes), pads, None, [dilation] * len(axes), (f"N{axes}C", f"{axes}IO", f"N{axes}C")
        groups = zip(jnp.split(x, group, -1), jnp.split(w, group, -1))
        return Image(jnp.concatenate([lax.conv_general_dilated(*pair, *settings) for pair in groups], -1))

    def convolve_up(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        y = jnp.einsum("nhwi,yxoi->nhywxo", pixels(x), w)
        return Image(y.reshape(len(y), 2 * y.shape[1], 2 * y.shape[3], -1) + b)

    def batch_norm(self, x: Tensor, scale: Tensor, shift: Tensor, width: int) -> Tensor:
        x = pixels(x)
        return Image(nn.standardize(x, tuple(range(x.ndim - 1))) * scale + shift)

    def layer_norm(self, x: Tensor, scale: Tensor, shift: Tensor, width: int) -> Tensor:
        return nn.standardize(x) * scale + shift

    def group_norm(self, x: Tensor, scale: Tensor, shift: Tensor, width: int) -> Tensor:
        x = pixels(x)
        return Image(nn.standardize(x.reshape(len(x), -1, 4, width // 4), (1, 3)).reshape(x.shape) * scale + shift)

    def unit(self, x: Tensor) -> Tensor:
        return x * lax.rsqrt(jnp.square(x).sum(-1, keepdims=True))

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        if axis == 1 and isinstance(parts[0], Image):
            return Image(jnp.concatenate([pixels(part) for part in parts], -1))
        return jnp.concatenate([plain(part) for part in parts], axis)

    def max_last(self, x: Tensor) -> Tensor:
        return pixels(x).max(1) if isinstance(x, Image) and x.pixels.ndim == 3 else plain(x).max(-1)

    def max_pool(self, x: Tensor) -> Tensor:
        batch, height, width, channels = pixels(x).shape
        return Image(pixels(x).reshape(batch, height // 2, 2, width // 2, 2, channels).max((2, 4)))

    def pool_all(self, x: Tensor) -> Tensor:
        return pixels(x).mean((1, 2))

    def matmul(self, a: Tensor, b: Tensor, transposed: bool = False) -> Tensor:
        return a @ (b.mT if transposed else b)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, width: int) -> Tensor:
        return nn.softmax(q @ k.mT * width**-0.5) @ v

    def click_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return (nn.softplus(logits) - logits * targets).mean()

    def class_loss(self, logits: Tensor, label: Tensor) -> Tensor:
        return (nn.logsumexp(logits, 1) - jnp.take_along_axis(logits, label[:, None], 1)[:, 0]).mean()
