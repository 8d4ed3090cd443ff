"""Layers of products, and those that join, split and drop dense features."""

import math
from collections.abc import Sequence
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.modeling.errors import demand
from netbuilder.records import schema
from netbuilder.records.layers.base import Fill, ModelLayer, uniform_fill


class FC(ModelLayer):
    """`max_fc_size` splits the weights into blocks of at most that size; `clip_param` bounds them when read."""

    def __init__(
        self,
        model: Any,
        input_record: schema.Scalar,
        output_dims: int,
        weight_init: Fill | None = None,
        bias_init: Fill | None = None,
        weight_optim: Any = None,
        bias_optim: Any = None,
        name: str = "fc",
        weight_reg: Any = None,
        bias_reg: Any = None,
        clip_param: Sequence[float | None] | None = None,
        max_fc_size: int | None = None,
        axis: int = 1,
        transposed: bool = False,
        uniform_weight_init_scale_numerator: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        shape = self._row_shape(input_record)
        demand(1 <= axis <= len(shape), f"FC cannot flatten examples of shape {list(shape)} from axis {axis}")
        demand(output_dims > 0, f"FC cannot have {output_dims} outputs")
        self.axis, self.transposed, self.clip_param = axis, transposed, clip_param
        width = math.prod(shape[axis - 1 :])
        fill = uniform_fill(uniform_weight_init_scale_numerator, width)
        step = output_dims if max_fc_size is None else max_fc_size // width
        demand(step > 0, f"max_fc_size is {max_fc_size}, but one output has {width} weights")
        self._blocks = []
        for number, start in enumerate(range(0, output_dims, step)):
            count, suffix = min(step, output_dims - start), f"_sub_{number}" if step < output_dims else ""
            sizes = [width, count] if transposed else [count, width]
            w = self.create_param("w" + suffix, sizes, weight_init or fill, weight_optim, regularizer=weight_reg)
            b = self.create_param("b" + suffix, [count], bias_init or fill, bias_optim, regularizer=bias_reg)
            self._blocks.append([w, b])
        if len(self._blocks) == 1:
            self.w, self.b = self._blocks[0]
        self.output_schema = self._output([*shape[: axis - 1], output_dims])

    @property
    def param_blobs(self) -> list[Any]:
        return [param.parameter for param in self.params]

    def add_ops(self, net: Net) -> None:
        output, product = self.output_schema(), net.FCTransposed if self.transposed else net.FC
        parts = [output] if len(self._blocks) == 1 else [output + f"_sub_{i}" for i in range(len(self._blocks))]
        for params, part in zip(self._blocks, parts):
            if self.clip_param is not None:
                low, high = self.clip_param
                params = [
                    net.Clip(param, net.NextScopedBlob(f"clipped_{param}"), min=low, max=high) for param in params
                ]
            product([self.input_record(), *params], part, axis=self.axis, **self.kwargs)
        if len(parts) > 1:
            net.Concat(parts, [output, output + "_concat_dims"], axis=self.axis if self.axis > 1 else None)


class FCWithoutBias(ModelLayer):
    def __init__(
        self,
        model: Any,
        input_record: schema.Scalar,
        output_dims: int,
        weight_init: Fill | None = None,
        weight_optim: Any = None,
        name: str = "fc_without_bias",
        uniform_weight_init_scale_numerator: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        demand(shape := self._row_shape(input_record), "FCWithoutBias takes examples that have at least one axis")
        fill = weight_init or uniform_fill(uniform_weight_init_scale_numerator, math.prod(shape))
        self.w = self.create_param("w", [output_dims, math.prod(shape)], fill, weight_optim)
        self.output_schema = self._output([output_dims])

    def add_ops(self, net: Net) -> None:
        net.MatMul([self.input_record(), self.w], self.output_schema(), trans_b=1, **self.kwargs)


class Concat(ModelLayer):
    """Joins the fields of a Struct along `axis`, of which 0 is the batch's; with `add_axis`, stacks them there."""

    def __init__(
        self,
        model: Any,
        input_record: schema.Struct,
        axis: int = 1,
        add_axis: int = 0,
        name: str = "concat",
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        demand(isinstance(input_record, schema.Struct) and len(input_record), "Concat takes a Struct of Scalars")
        self.axis, self.add_axis = axis, add_axis
        shapes = [list(self._row_shape(field)) for field in input_record]
        problem = f"examples of the shapes {shapes} cannot be joined along axis {axis}"
        if axis == 0:
            demand(not add_axis and all(shape == shapes[0] for shape in shapes), problem)
            self.output_schema = self._output(shapes[0])
            return
        demand(all(1 <= axis <= len(shape) + bool(add_axis) for shape in shapes), problem)
        total = len(shapes) if add_axis else sum(shape.pop(axis - 1) for shape in shapes)
        demand(all(shape == shapes[0] for shape in shapes), problem)
        self.output_schema = self._output([*shapes[0][: axis - 1], total, *shapes[0][axis - 1 :]])

    def add_ops(self, net: Net) -> None:
        output = self.output_schema()
        net.Concat(
            self.input_record.field_blobs(), [output, output + "_concat_dims"], axis=self.axis, add_axis=self.add_axis
        )


class Split(ModelLayer):
    """A Tuple of `num_splits` equal parts, or of parts with the sizes in `split`."""

    def __init__(
        self,
        model: Any,
        input_record: schema.Scalar,
        num_splits: int = 1,
        axis: int = 1,
        name: str = "split",
        split: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        self.axis, self.split = axis, split
        shape = self._row_shape(input_record)
        demand(0 <= axis <= len(shape), f"a batch of examples of shape {list(shape)} has no axis {axis}")
        shapes = [shape] * (len(split) if split else num_splits)
        if axis:
            sizes = split or [shape[axis - 1] // num_splits] * num_splits
            demand(sum(sizes) == shape[axis - 1], f"{shape[axis - 1]} cannot be split into {split or num_splits}")
            shapes = [(*shape[: axis - 1], size, *shape[axis:]) for size in sizes]
        dtype = input_record.dtype.base
        self.output_schema = schema.Tuple(*(self._output(each, f"output_{i}", dtype) for i, each in enumerate(shapes)))

    def add_ops(self, net: Net) -> None:
        net.Split(self.input_record(), self.output_schema.field_blobs(), split=self.split, axis=self.axis)


class Dropout(ModelLayer):
    def __init__(
        self,
        model: Any,
        input_record: schema.Scalar,
        name: str = "dropout",
        ratio: float = 0.5,
        dropout_for_eval: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        demand(isinstance(input_record, schema.Scalar), f"Dropout takes a Scalar, not a {type(input_record).__name__}")
        demand(0 <= ratio < 1, f"the ratio is {ratio}, but must be at least 0 and less than 1")
        self.ratio, self.dropout_for_eval = ratio, dropout_for_eval
        self.output_schema = schema.from_blob_list(input_record, [self.get_next_blob_reference("output")])

    def _drop(self, net: Net, is_test: bool) -> None:
        outputs = [self.output_schema(), net.NextScopedBlob("d_mask")]
        net.Dropout(self.input_record(), outputs, ratio=self.ratio, is_test=is_test)

    def add_train_ops(self, net: Net) -> None:
        self._drop(net, is_test=False)

    def add_ops(self, net: Net) -> None:
        self._drop(net, is_test=not self.dropout_for_eval)


class PairwiseSimilarity(ModelLayer):
    """The "dot" or "cosine_similarity" of every pair from `all_embeddings`, or from `x_embeddings` and `y_embeddings`.

    The pairs are flattened, and the field `indices_to_gather` may choose among them.
    """

    def __init__(
        self,
        model: Any,
        input_record: schema.Struct,
        output_dim: int,
        pairwise_similarity_func: str = "dot",
        name: str = "pairwise_similarity",
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        given = {field for field in input_record.field_names() if field.endswith("_embeddings")}
        demand(
            given in ({"all_embeddings"}, {"x_embeddings", "y_embeddings"}),
            "PairwiseSimilarity takes either all_embeddings, or x_embeddings and y_embeddings",
        )
        demand(
            pairwise_similarity_func in ("dot", "cosine_similarity"),
            f"the similarity is 'dot' or 'cosine_similarity', not {pairwise_similarity_func!r}",
        )
        self.pairwise_similarity_func = pairwise_similarity_func
        self._sides = [input_record[field] for field in sorted(given)]
        self.output_schema = self._output([output_dim])

    def add_ops(self, net: Net) -> None:
        sides = [side() for side in self._sides]
        if self.pairwise_similarity_func == "cosine_similarity":
            sides = [net.Normalize(side, axis=-1) for side in sides]
        pairs = net.BatchMatMul([sides[0], sides[-1]], trans_b=1)
        if "indices_to_gather" in self.input_record:
            net.BatchGather([net.Flatten(pairs), self.input_record.indices_to_gather()], self.output_schema())
        else:
            net.Flatten(pairs, self.output_schema())
