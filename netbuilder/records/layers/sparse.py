"""Layers that take lists of ids."""

from collections.abc import Sequence
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DataType
from netbuilder.modeling.errors import demand
from netbuilder.records import schema
from netbuilder.records.layers.base import Fill, LayerPsParam, ModelLayer, constant_fill, uniform_fill
from netbuilder.records.layers.features import get_avg_length, get_categorical_limit, get_key, has_scores
from netbuilder.records.layers.tags import Tags
from workspace.scope import NameScope

_LEARNT_SCORES = ("PositionWeighted", "RecencyWeighted")
_FOR_SCORES = ("Sum", "Mean", "WeightedSum", "None", *_LEARNT_SCORES)
_FOR_IDS = ("Sum", "Mean", "WeightedSum", "WeightedMean", "Sqrt", "Max", "LogSumExp", "LogMeanExp", "None")


class SparseLookup(ModelLayer):
    """An embedding table, whose rows for each list are pooled by `reducer`. An empty list gives zeros.

    "WeightedSum" weighs the rows by an IdScoreList's scores. "PositionWeighted", "RecencyWeighted" and
    `use_external_weights` pass a gradient to the scores too. "None" gives a row for each id.
    """

    def __init__(
        self,
        model: Any,
        input_record: schema.List,
        inner_shape: int | Sequence[int],
        reducer: str,
        weight_init: Fill | None = None,
        weight_optim: Any = None,
        name: str = "sparse_lookup",
        regularizer: Any = None,
        use_external_weights: bool = False,
        uniform_weight_init_scale_numerator: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        self.sparse_key, self._scored = get_key(input_record)(), has_scores(input_record)
        kind, reducers = ("an IdScoreList", _FOR_SCORES) if self._scored else ("an IdList", _FOR_IDS)
        demand(reducer in reducers, f"the reducer of {kind} is one of {', '.join(reducers)}; not {reducer!r}")
        demand(
            not use_external_weights or (self._scored and reducer in ("Sum", "WeightedSum")),
            "use_external_weights needs an IdScoreList, and the reducer Sum or WeightedSum",
        )
        self.reducer, self._trains_scores = reducer, use_external_weights or reducer in _LEARNT_SCORES
        row = list(inner_shape) if isinstance(inner_shape, Sequence) else [inner_shape]
        self.shape = [get_categorical_limit(input_record), *row]
        fill = weight_init or uniform_fill(uniform_weight_init_scale_numerator, self.shape[0])
        served = LayerPsParam(self.sparse_key, get_avg_length(input_record))
        self.w = self.create_param("w", self.shape, fill, weight_optim, served, regularizer)
        if isinstance(input_record, schema.ListWithEvicted):
            self.reinit_vec = self.create_param("reinit_vec", row, fill, model.NoOptim)
        # Nothing reads it, but Caffe2's saved models hold it.
        self.scale_bias = self.create_param("scale_bias", [], constant_fill(0), model.NoOptim)
        self.output_schema = self._output(row)

    def add_train_ops(self, net: Net) -> None:
        if isinstance(self.input_record, schema.ListWithEvicted):
            net.CopyRowsToTensor([self.w, self.input_record["_evicted_values"](), self.reinit_vec], self.w)
        self.add_ops(net)

    def add_ops(self, net: Net) -> None:
        ids, lengths, output = self.sparse_key, self.input_record.lengths(), self.output_schema()
        if self.reducer == "None":
            net.Gather([self.w, ids], output)
        elif self.reducer in ("LogSumExp", "LogMeanExp"):
            self._pool_exponentials(net, net.Gather([self.w, ids]), lengths)
        elif self.reducer == "Sqrt" or self._trains_scores or (self._scored and self.reducer == "WeightedSum"):
            weights = self.input_record["values:values"]() if self._scored else net.LengthsToWeights(lengths, power=0.5)
            net.SparseLengthsWeightedSum([self.w, weights, ids, lengths], output, grad_on_weights=self._trains_scores)
        else:
            net.add_operator("SparseLengths" + self.reducer.removeprefix("Weighted"), [self.w, ids, lengths], output)

    def _pool_exponentials(self, net: Net, rows: Any, lengths: Any) -> None:
        peak = net.StopGradient(net.LengthsMax([rows, lengths]))
        pool = net.LengthsSum if self.reducer == "LogSumExp" else net.LengthsMean
        total = pool([net.Exp(net.Sub([rows, net.LengthsTile([peak, lengths])])), lengths])
        is_empty = net.Cast(net.EQ([total, self.model.global_constants["ZERO"]], broadcast=1), to=DataType.FLOAT)
        net.Add([peak, net.Log(net.Add([total, is_empty]))], self.output_schema())


class SparseFeatureHash(ModelLayer):
    """Brings ids below `modulo`, which defaults to their `desired_hash_size` or `categorical_limit`.

    Without `use_hashing` it takes the remainder: of the id, or with `use_divide_mod`, of the id over `divisor`.
    """

    def __init__(
        self,
        model: Any,
        input_record: schema.List,
        seed: int = 0,
        modulo: int | None = None,
        use_hashing: bool = True,
        use_divide_mod: bool = False,
        divisor: int | None = None,
        name: str = "sparse_feature_hash",
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        demand(not (use_hashing and use_divide_mod), "choose either use_hashing or use_divide_mod")
        metadata = get_key(input_record).metadata or schema.Metadata()
        wished = metadata.feature_specs and metadata.feature_specs.desired_hash_size
        self.modulo = modulo or wished or get_categorical_limit(input_record)
        demand(self.modulo > 0, f"the modulo is {self.modulo}, but must be positive")
        self.seed, self.use_hashing, self.divisor = seed, use_hashing, None
        if use_divide_mod:
            demand(divisor and divisor > 0, "use_divide_mod needs a positive divisor")
            fill = "GivenTensorInt64Fill", {"values": [divisor]}
            self.divisor = self.create_param("divisor", [1], fill, model.NoOptim)
        with NameScope(self.name, reset=True):
            self.output_schema = schema.NewRecord(model.net, input_record)
        get_key(self.output_schema).set_metadata(metadata._replace(categorical_limit=self.modulo))
        self.tags.add(Tags.CPU_ONLY)

    def add_ops(self, net: Net) -> None:
        columns = zip(
            self.input_record.field_names(), self.input_record.field_blobs(), self.output_schema.field_blobs()
        )
        for field, source, target in columns:
            if field not in ("values", "values:keys", "_evicted_values"):
                net.Copy(source, target)
            elif self.use_hashing:
                net.IndexHash(source, target, seed=self.seed, modulo=self.modulo)
            else:
                ids = source if self.divisor is None else net.Div([source, self.divisor])
                net.Mod(ids, target, divisor=self.modulo, sign_follow_divisor=True)
