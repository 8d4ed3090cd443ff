"""Cells made of other cells: with dropout, in layers, and unrolled."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import brew
from brew.rnn.base import Extras, RNNCell, States, reference
from netbuilder.graph.operator_defs import DataType, DeviceOption
from netbuilder.graph.references import BlobLike, BlobReference
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.parameter_sharing import ParameterSharing
from operators.proto.caffe2_pb2 import CPU
from workspace.scope import NameScope


class _Wrapper(RNNCell):
    """Does what its inner cell does."""

    def __init__(self, cell: RNNCell, **kwargs: Any) -> None:
        super().__init__(**{"initializer": cell.initializer, "forward_only": cell.forward_only, **kwargs})
        self.internal_cell = cell

    def _apply(self, *step: Any, **named: Any) -> States:
        states = self.internal_cell._apply(*step, **named)
        self.recompute_blobs = self.internal_cell.recompute_blobs
        return states

    def prepare_input(self, model: ModelHelper, input_blob: Any) -> Any:
        return self.internal_cell.prepare_input(model, input_blob)

    def get_state_names(self) -> Sequence[str]:
        return self.internal_cell.get_state_names()

    def get_output_dim(self) -> int:
        return self.internal_cell.get_output_dim()

    def get_output_state_index(self) -> int:
        return self.internal_cell.get_output_state_index()

    def _prepare_output(self, model: ModelHelper, states: States) -> Any:
        return self.internal_cell._prepare_output(model, states)

    def _prepare_output_sequence(self, model: ModelHelper, state_outputs: States) -> Any:
        return self.internal_cell._prepare_output_sequence(model, state_outputs)


class DropoutCell(_Wrapper):
    """Applies dropout to a cell's output, and leaves its states alone."""

    def __init__(
        self,
        internal_cell: RNNCell,
        dropout_ratio: float | None = None,
        use_cudnn: bool = False,
        *,
        is_test: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(internal_cell, **kwargs)
        self.dropout_ratio, self.is_test = dropout_ratio, is_test
        self._masks = itertools.count()

    def _dropped(self, model: ModelHelper, output: Any) -> Any:
        if not self.dropout_ratio or self.forward_only:
            return output
        name = self.scope(f"{output}_with_dropout_mask{next(self._masks)}")
        return brew.dropout(model, output, name, ratio=float(self.dropout_ratio), is_test=self.is_test)

    def _prepare_output(self, model: ModelHelper, states: States) -> Any:
        return self._dropped(model, super()._prepare_output(model, states))

    def _prepare_output_sequence(self, model: ModelHelper, state_outputs: States) -> Any:
        return self._dropped(model, super()._prepare_output_sequence(model, state_outputs))


class MultiRNNCellInitializer:
    def __init__(self, cells: Sequence[RNNCell]) -> None:
        self.cells = cells

    def create_states(self, model: ModelHelper) -> list[Any]:
        states = []
        for layer, cell in enumerate(self.cells):
            with NameScope(f"layer_{layer}"):
                states += cell._initial_states(model, None)
        return states


class MultiRNNCell(RNNCell):
    """Layers of cells. Each layer in `residual_output_layers`, but the first, adds its input to its output."""

    def __init__(
        self, cells: Sequence[RNNCell], residual_output_layers: Collection[int] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.cells = cells
        self.initializer = self.initializer or MultiRNNCellInitializer(cells)
        self.residual_output_layers = set(residual_output_layers or ()) - {0}

    def _layers(self, states: States, each: int = 1) -> Iterator[tuple[int, RNNCell, States]]:
        remaining = iter(states)
        for layer, cell in enumerate(self.cells):
            yield layer, cell, list(itertools.islice(remaining, each * len(cell.get_state_names())))

    def prepare_input(self, model: ModelHelper, input_blob: Any) -> Any:
        outer = reference(input_blob)
        with NameScope(self.name or ""):
            return self.cells[0].prepare_input(model, outer)

    def apply_override(
        self, model: ModelHelper, input_t: Any, seq_lengths: Any, states: States, timestep: Any, extra_inputs: Extras
    ) -> States:
        after: list[Any] = []
        for layer, cell, before in self._layers(states):
            with NameScope(self.scope(f"layer_{layer}")):
                prepared, extra = (cell.prepare_input(model, input_t), None) if layer else (input_t, extra_inputs)
                made = cell._apply(model, prepared, seq_lengths, before, timestep, extra_inputs=extra)
                after += made
                if layer < len(self.cells) - 1:
                    output, residual = cell._prepare_output(model, made), layer in self.residual_output_layers
                    input_t = model.net.Sum([output, input_t], "residual_output") if residual else output
        self.recompute_blobs = [blob for cell in self.cells for blob in cell.recompute_blobs]
        return after

    def get_state_names(self) -> list[str]:
        layers = enumerate(self.cells)
        return [self.scope(f"layer_{layer}/{name}") for layer, cell in layers for name in cell.get_state_names()]

    def get_output_dim(self) -> int:
        return self.cells[-1].get_output_dim()

    def get_output_state_index(self) -> int:
        return self.output_indices[-1]

    @property
    def output_connected_layers(self) -> list[int]:
        """The layers whose outputs add up to the cell's."""
        layers = list(range(len(self.cells)))
        return layers[max(set(layers) - self.residual_output_layers) :]

    @property
    def output_indices(self) -> list[int]:
        """Where those outputs lie among the states."""
        starts = [0, *itertools.accumulate(len(cell.get_state_names()) for cell in self.cells)]
        return [starts[layer] + self.cells[layer].get_output_state_index() for layer in self.output_connected_layers]

    def _joined(self, model: ModelHelper, states: States, each: int, output_of: Callable[..., Any], name: str) -> Any:
        first = self.output_connected_layers[0]
        outputs = [output_of(cell, own) for layer, cell, own in self._layers(states, each) if layer >= first]
        return outputs[0] if len(outputs) == 1 else model.net.Sum(outputs, self.scope(name))

    def _prepare_output(self, model: ModelHelper, states: States) -> Any:
        return self._joined(model, states, 1, lambda cell, own: cell._prepare_output(model, own), "residual_output")

    def _prepare_output_sequence(self, model: ModelHelper, state_outputs: States) -> Any:
        return self._joined(
            model,
            state_outputs,
            2,
            lambda cell, own: cell._prepare_output_sequence(model, own),
            "residual_output_sequence",
        )


class UnrolledCell(_Wrapper):
    """Writes out `T` steps as ordinary operators. Initial states are then [1, batch, size]."""

    def __init__(self, cell: RNNCell, T: int) -> None:
        super().__init__(cell, name=cell.name)
        self.T = T

    def apply_over_sequence(
        self,
        model: ModelHelper,
        inputs: BlobLike,
        seq_lengths: BlobLike | None = None,
        initial_states: States | None = None,
        outputs_with_grads: Sequence[int] | None = None,
    ) -> tuple[Any, tuple[Any, ...]]:
        if initial_states is None:
            raise ValueError("an unrolled cell needs initial_states, each of shape [1, batch, size]")
        net, history = model.net, [self._initial_states(model, initial_states)]
        sequence, lengths = reference(self.prepare_input(model, inputs)), seq_lengths and reference(seq_lengths)
        rows = [sequence + f"_timestep_{t}" for t in range(self.T)]
        net.Split(sequence, rows, axis=0)
        for t, row in enumerate(rows):
            with ParameterSharing({f"timestep_{t}": ""}), NameScope(f"timestep_{t}"):
                now = net.ConstantFill(
                    [],
                    self.scope("timestep"),
                    shape=[1],
                    value=t,
                    dtype=DataType.INT32,
                    device_option=DeviceOption(CPU),
                )
                history.append(list(self._apply(model, row, lengths, history[-1], now)))
        states: list[Any] = []
        for values in zip(*history[1:]):
            name = str(values[0]).replace("timestep_0/", "", 1) + "_concat"
            states += [
                net.Concat(values, [BlobReference(name + tail) for tail in ("", "_info")], axis=0)[0],
                values[-1],
            ]
        return self._prepare_output_sequence(model, states), tuple(states)
