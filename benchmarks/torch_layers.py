"""`Layers` as a PyTorch script would write them, with its fused attention and channels-last images."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from layers import Layers, Tensor


class TorchLayers(Layers):
    """`rows` has each table's looked-up rows. They come from outside, as torch.compile takes no sparse gradients."""

    add, sub, mul, scale = map(staticmethod, (torch.add, torch.sub, torch.mul, torch.mul))
    relu, relu6, elu, gelu, unit = map(staticmethod, (F.relu, F.relu6, F.elu, F.gelu, F.normalize))
    sigmoid, tanh, exp, square = map(staticmethod, (torch.sigmoid, torch.tanh, torch.exp, torch.square))
    sum, mean, average, softmax = map(staticmethod, (torch.sum, torch.mean, torch.mean, torch.softmax))
    reshape, transpose, concat = map(staticmethod, (torch.reshape, torch.permute, torch.cat))
    click_loss = staticmethod(F.binary_cross_entropy_with_logits)

    def __init__(self, params: dict[str, Tensor], batch: dict[str, Tensor], rows: dict[str, Tensor]) -> None:
        self.params, self.batch, self.rows = params, batch, rows

    def input(self, name: str) -> Tensor:
        x = self.batch[name]
        return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x

    def param(self, name: str, shape: Sequence[int], fill: float | None = None) -> Tensor:
        return self.params[name]

    def embed(self, number: int, rows: int, shape: Sequence[int]) -> Tensor:
        return self.rows[f"table{number}"].reshape(shape)

    def linear(self, x: Tensor, w: Tensor, b: Tensor, axis: int) -> Tensor:
        return F.linear(x.flatten(axis), w, b)

    def convolve(
        self, x: Tensor, w: Tensor, kernel: Sequence[int], stride: int, pads: Sequence[int], group: int, dilation: int
    ) -> Tensor:
        return (F.conv1d, F.conv2d, F.conv3d)[len(kernel) - 1](x, w, None, stride, pads, dilation, group)

    def convolve_up(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return F.conv_transpose2d(x, w, b, stride=2)

    def batch_norm(self, x: Tensor, scale: Tensor, shift: Tensor, width: int) -> Tensor:
        return F.batch_norm(x, None, None, scale, shift, training=True)

    def layer_norm(self, x: Tensor, scale: Tensor, shift: Tensor, width: int) -> Tensor:
        return F.layer_norm(x, (width,), scale, shift)

    def group_norm(self, x: Tensor, scale: Tensor, shift: Tensor, width: int) -> Tensor:
        return F.group_norm(x, 4, scale, shift)

    def leaky_relu(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, 0.1)

    def max_last(self, x: Tensor) -> Tensor:
        return x.amax(-1)

    def max_pool(self, x: Tensor) -> Tensor:
        return F.max_pool2d(x, 2)

    def pool_all(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))

    def matmul(self, a: Tensor, b: Tensor, transposed: bool = False) -> Tensor:
        return a @ (b.mT if transposed else b)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, width: int) -> Tensor:
        return F.scaled_dot_product_attention(q, k, v)

    def class_loss(self, logits: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(logits, label.long())
