"""What the everyday models are written against. Each engine implements it in its own idiom."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

Tensor = Any  # an engine's own


class Layers:
    """The layers that own parameters. An engine adds `param` and the operations without any."""

    def fc(self, x: Tensor, name: str, inputs: int, outputs: int, axis: int = 1) -> Tensor:
        return self.linear(x, self.param(name + "_w", (outputs, inputs)), self.param(name + "_b", (outputs,), 0), axis)

    def conv(
        self,
        x: Tensor,
        name: str,
        inputs: int,
        outputs: int,
        kernel: Sequence[int],
        stride: int = 1,
        group: int = 1,
        dilation: int = 1,
    ) -> Tensor:
        w = self.param(name + "_w", (outputs, inputs // group, *kernel))
        return self.convolve(x, w, kernel, stride, [dilation * (k // 2) for k in kernel], group, dilation)

    def upconv(self, x: Tensor, name: str, inputs: int, outputs: int) -> Tensor:
        return self.convolve_up(
            x, self.param(name + "_w", (inputs, outputs, 2, 2)), self.param(name + "_b", (outputs,), 0)
        )

    def norm(self, kind: str, x: Tensor, name: str, width: int) -> Tensor:
        scale, shift = self.param(name + "_s", (width,), 1), self.param(name + "_b", (width,), 0)
        return getattr(self, kind + "_norm")(x, scale, shift, width)

    def embed(self, number: int, rows: int, shape: Sequence[int]) -> Tensor:
        """Looks up the flat `ids<number>` in `table<number>`."""
        return self.reshape(
            self.look_up(self.param(f"table{number}", (rows, shape[-1])), self.input(f"ids{number}")), shape
        )
