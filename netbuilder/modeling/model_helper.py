"""ModelHelper: a net, the net that initializes its parameters, and the list of those parameters."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from netbuilder.graph.autodiff.results import Gradients
from netbuilder.graph.net import Net
from netbuilder.graph.notebook import display_data
from netbuilder.graph.references import BlobLike, BlobReference, as_list
from netbuilder.graph.typed_operators import OperatorMethods
from netbuilder.modeling.initializers import ExternalInitializer
from netbuilder.modeling.optimizer_context import OptimizerContext, default_optimizer
from netbuilder.modeling.parameter_info import ParameterInfo, ParameterTags
from netbuilder.modeling.parameter_sharing import as_scope, parameter_sharing_context
from netbuilder.modeling.predictor_net import ExtractPredictorNet
from netbuilder.modeling.summary import summarize
from operators.core.errors import NetError
from operators.core.gradient import GradientSlice
from operators.core.nets import device_of
from operators.core.registry import catalogue
from operators.proto.caffe2_pb2 import NetDef
from workspace.scope import CurrentNameScope

__all__ = ["ExtractPredictorNet", "ModelHelper"]

_INIT_MARK = "/param_init_net"  # ends the debug_info of a complete net's initializing operators

# What `model.Op` may add under allow_not_known_ops=False, which guards against layers with unlisted parameters.
_KNOWN_OPERATORS = """
    Accuracy Adadelta Adagrad Adam Add AveragedLoss Cast Checkpoint ConstantFill Copy CopyCPUToGPU CopyGPUToCPU
    DequeueBlobs EnsureCPUOutput ExpandDims Flatten FlattenToVec LabelCrossEntropy LearningRate MakeTwoClass MatMul
    NCCLAllreduce NHWC2NCHW PRelu PackSegments Print ReduceFrontSum Scale ScatterWeightedSum Sigmoid Snapshot Softmax
    SoftmaxWithLoss SortedSegmentSum SparseAdadelta SparseAdagrad SquaredL2Distance Squeeze StopGradient Summarize
    Tanh Transpose UnpackSegments WeightedSum YellowFin
"""


def _within(blobs: list[BlobReference], namescope: str | None) -> list[BlobReference]:
    scope = CurrentNameScope() if namescope is None else as_scope(namescope)
    return [blob for blob in blobs if str(blob).startswith(scope)]


def _optimizer_for(tags: list[str]) -> Any:
    """What an open `UseOptimizer` block offers for one of the tags, or by default."""
    context = OptimizerContext.current()
    return next((context.get_optimizer(tag) for tag in tags if context.has_optimizer(tag)), default_optimizer())


class ModelHelper(OperatorMethods):
    """Run `param_init_net` once, then `net` repeatedly. `model.Op(...)` adds an operator to `net`.

    With `init_params=False`, parameters are listed but not filled, so that a test model can use a trained one's.
    With a `param_model`, parameters are added to that model. `arg_scope` holds defaults for every brew helper.
    """

    def __init__(
        self,
        name: str | None = None,
        init_params: bool = True,
        allow_not_known_ops: bool = True,
        skip_sparse_optim: bool = False,
        param_model: "ModelHelper | None" = None,
        arg_scope: Mapping[str, Any] | None = None,
    ) -> None:
        self.name = name or "model"
        self.net = Net(self.name)
        self.param_init_net: Net = param_model.param_init_net if param_model else Net(self.name + "_init")
        self.params: list[BlobReference] = param_model.params if param_model else []
        self.param_to_grad: dict[Any, Any] = param_model.param_to_grad if param_model else {}
        self._computed_params: list[BlobReference] = param_model._computed_params if param_model else []
        self._parameters_info: dict[Any, ParameterInfo] = param_model._parameters_info if param_model else {}
        self.weights: list[BlobReference] = []
        self.biases: list[BlobReference] = []
        self.grad_map: dict[Any, Any] = {}
        self.gradient_ops_added = False
        self.init_params: bool = init_params and (param_model is None or param_model.init_params)
        self.allow_not_known_ops = allow_not_known_ops
        self.skip_sparse_optim = skip_sparse_optim
        self._bookmarks: list[object] = []  # of the `data.Reader`s whose positions its checkpoints keep
        self._replicas: Any = None  # data_parallel_model's record; Caffe2's own examples read the next five
        self._devices: list[int] = []
        self._device_prefix, self._device_type = "cpu", 0
        self._losses_by_gpu: dict[int, list[Any]] = {}
        self._optimizer: Any = None
        self._mirrors: set[str] = set()  # parameters on further devices, whose gradients repeat those of the first
        self._arg_scope = {"order": "NCHW", "use_cudnn": True, "cudnn_exhaustive_search": False, **(arg_scope or {})}

    def __repr__(self) -> str:
        operators, params = len(self.net._net.op), len(self.params)
        return f"<{type(self).__name__} '{self.name}': {operators} operators, {params} parameter blobs>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return display_data(self.net.Proto(), repr(self))

    def summary(
        self, blob_dimensions: Mapping[Any, Any] | None = None, blob_types: Mapping[Any, int] | None = None
    ) -> str:
        """A table of the forward pass, made without running it.

        `blob_dimensions` maps inputs to example arrays or to shapes. The others are taken from the workspace.
        """
        return summarize(self, blob_dimensions or {}, blob_types or {})

    @property
    def arg_scope(self) -> dict[str, Any]:
        return self._arg_scope

    def get_name(self) -> str:
        return self.name

    def Proto(self) -> NetDef:
        return self.net.Proto()

    def InitProto(self) -> NetDef:
        return self.param_init_net.Proto()

    def _method(self, op_type: str) -> Callable[..., Any]:
        if op_type == "net":  # while a copy is being made
            raise AttributeError(op_type)
        add = getattr(self.net, op_type)
        if op_type not in catalogue():
            raise AttributeError(f"a model has no '{op_type}', but model.net has")
        if not self.allow_not_known_ops and op_type not in _KNOWN_OPERATORS.split():
            raise AttributeError(f"allow_not_known_ops=False forbids model.{op_type}: use brew, or model.net.{op_type}")
        return add

    # Parameters

    def create_param(
        self, param_name: BlobLike, shape: Sequence[int] | None, initializer: Any, tags: Any = None
    ) -> BlobReference:
        """A new parameter, or the one that has this name already."""
        if not isinstance(param_name, BlobReference):
            param_name = BlobReference(parameter_sharing_context.get_parameter_name(str(BlobReference(param_name))))
        if (known := self._parameters_info.get(param_name)) is not None:
            if known.shape is not None and shape is not None and list(known.shape) != list(shape):
                raise AssertionError(
                    f"the parameter '{param_name}' has the shape {list(known.shape)}, so a layer that wants "
                    f"{list(shape)} cannot share it. Give that layer another name."
                )
            return known.blob
        initializer = initializer if self.init_params else ExternalInitializer()
        info = initializer.create_param(param_name=param_name, init_net=self.param_init_net, shape=shape)
        info.optimizer = _optimizer_for(as_list(tags))
        self._parameters_info[param_name] = info
        self.AddParameter(info.blob, tags)
        return info.blob

    def AddParameter(self, param: BlobReference, tags: Any = None) -> None:
        """Lists a blob that was made elsewhere as a parameter."""
        if not isinstance(param, BlobReference):
            raise TypeError(f"a parameter is a BlobReference, not {type(param).__name__}")
        tags = as_list(tags)
        (self._computed_params if ParameterTags.COMPUTED_PARAM in tags else self.params).append(param)
        if ParameterTags.WEIGHT in tags:
            self.weights.append(param)
        if ParameterTags.BIAS in tags:
            self.biases.append(param)

    def get_param_info(self, param: BlobLike) -> ParameterInfo | None:
        return self._parameters_info.get(BlobReference(param))

    def GetParams(self, namescope: str | None = None, top_scope: bool = False) -> list[BlobReference]:
        """The trained parameters within a name scope, by default the current one."""
        return _within(self.params, namescope)

    def GetComputedParams(self, namescope: str | None = None) -> list[BlobReference]:
        return _within(self._computed_params, namescope)

    def GetAllParams(self, namescope: str | None = None) -> list[BlobReference]:
        return self.GetParams(namescope) + self.GetComputedParams(namescope)

    def Validate(self) -> None:
        """Refuses a parameter that is listed twice, since it would be updated twice."""
        if twice := [name for name, count in Counter(map(str, self.params)).items() if count > 1]:
            raise AssertionError(f"model '{self.name}' lists these parameters more than once: {', '.join(twice)}")

    # Gradients

    def AddGradientOperators(self, *args: Any, **kwargs: Any) -> Gradients:
        """As `Net.AddGradientOperators`, and notes each parameter's gradient in `param_to_grad`."""
        if self.gradient_ops_added:
            raise NetError("AddGradientOperators has been called on this model already: give it all the losses at once")
        self.Validate()
        self.grad_map = gradients = self.net.AddGradientOperators(*args, **{"trained": self.params, **kwargs})
        self.gradient_ops_added = True
        self.param_to_grad = self.get_param_to_grad(self.params)
        for param, gradient in self.param_to_grad.items():
            self._parameters_info.setdefault(param, ParameterInfo(None, BlobReference(param))).grad = gradient
        return gradients

    def _require_gradients(self) -> None:
        if not self.gradient_ops_added:
            raise NetError(f"model '{self.name}' has no gradients yet: call AddGradientOperators first")

    def get_param_to_grad(self, params: Iterable[BlobLike]) -> dict[Any, Any]:
        self._require_gradients()
        withheld = getattr(self.grad_map, "withheld", ())  # a script may have put a plain dict there
        whole = (param for param in params if BlobReference(param) in self.grad_map and str(param) not in withheld)
        return {param: self.grad_map[BlobReference(param)] for param in whole}

    def GetOptimizationParamInfo(self, params: Iterable[BlobLike] | None = None) -> list[ParameterInfo]:
        """The parameters that have a gradient: all of them, or those among `params`."""
        self._require_gradients()
        gradients = self.get_param_to_grad(params) if params else self.param_to_grad
        return [
            self._parameters_info.setdefault(param, ParameterInfo(None, BlobReference(param), grad=gradient))
            for param, gradient in gradients.items()
            if not (self.skip_sparse_optim and isinstance(gradient, GradientSlice))
        ]

    # Input and devices

    def CreateDB(self, blob_out: BlobLike, db: str, db_type: str, **kwargs: Any) -> BlobReference:  # type: ignore[override]
        """A reader, opened once by `param_init_net`."""
        return self.param_init_net.add_operator("CreateDB", [], blob_out, db=db, db_type=db_type, **kwargs)

    def TensorProtosDBInput(  # type: ignore[override]
        self, unused_blob_in: Any, blob_out: Any, batch_size: int, db: str, db_type: str, **kwargs: Any
    ) -> Any:
        reader = self.CreateDB(f"dbreader_{db}", db, db_type)
        return self.net.add_operator("TensorProtosDBInput", reader, blob_out, batch_size=batch_size, **kwargs)

    def RunAllOnGPU(self, *args: Any, **kwargs: Any) -> None:
        self.param_init_net.RunAllOnGPU(*args, **kwargs)
        self.net.RunAllOnGPU(*args, **kwargs)

    def GetDevices(self) -> list[int]:
        if not self._devices:
            raise AssertionError("only a model built by data_parallel_model has devices")
        return self._devices

    # Both nets as one

    def GetCompleteNet(self) -> Net:
        """`param_init_net` followed by `net`, marked so that `ConstructInitTrainNetfromNet` can part them."""
        complete, train = self.param_init_net.Clone(self.name + "_complete_net"), self.net.Proto()
        for op in complete.Proto().op:
            op.debug_info += _INIT_MARK
        proto = complete.AppendNet(self.net).Proto()
        if proto.device_option != train.device_option:
            for op in proto.op[len(proto.op) - len(train.op) :]:
                op.device_option.CopyFrom(device_of(op) or train.device_option)
        proto.MergeFrom(NetDef(type=train.type or None, num_workers=train.num_workers or None))
        return complete

    def ConstructInitTrainNetfromNet(self, net: Net) -> None:
        """Replaces `param_init_net` and `net` by the two parts of a complete net."""
        marked = [op.debug_info.endswith(_INIT_MARK) for op in net.Proto().op]
        self.param_init_net, self.net = (
            net.Clone(net.Name() + suffix, op_id_mask=positions, update_external_list=True)
            for suffix, positions in (
                ("_generated_param_init_net", [i for i, mark in enumerate(marked) if mark]),
                ("_generated_net", [i for i, mark in enumerate(marked) if not mark]),
            )
        )
