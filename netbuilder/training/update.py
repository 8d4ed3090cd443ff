"""One parameter's update while it is being built: what stages and optimizers receive."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from netbuilder.graph.ledger import Facts
from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobReference, ScopedBlobReference, ScopedName
from netbuilder.modeling.errors import demand
from netbuilder.modeling.parameter_info import ParameterInfo
from netbuilder.training.state import StateShape, create_state, current_device, facts_of
from operators.core.gradient import GradientSlice

if TYPE_CHECKING:
    from netbuilder.training.base import Optimizer


@dataclass
class Update:
    """Operators added to `net` run on the parameter's device. A stage may replace `param`, `grad` or `rate`."""

    optimizer: "Optimizer"
    net: Net
    init_net: Net
    info: ParameterInfo
    param: BlobReference
    grad: Any  # a BlobReference, or a GradientSlice of two
    rate: Any = None

    @property
    def sparse(self) -> bool:
        return isinstance(self.grad, GradientSlice)

    @property
    def values(self) -> BlobReference:
        """The gradient's numbers, whether it is dense or sparse."""
        return self.grad.values if self.sparse else self.grad

    @property
    def gradient_inputs(self) -> list[BlobReference]:
        return list(self.grad) if self.sparse else [self.grad]

    @property
    def facts(self) -> Facts:
        return facts_of(self.init_net, self.param)

    @property
    def counter(self) -> BlobReference:
        """The step, an int64 on the host. It is 1 during the first."""
        return self.optimizer.counter(self.net, self.init_net)

    def state(
        self, name: str, value: float = 0, *, shape: StateShape = None, dtype: DTypeLike | None = None, **fill: Any
    ) -> BlobReference:
        """Declares the accumulator `<param>_<name>`, which the init net fills once, on the parameter's device.

        It has the parameter's shape, unless `shape` is a list of sizes, or "rows" for one number a row. It has the
        parameter's dtype (float32 for float16), unless `dtype` names another.
        """
        blob = create_state(self.init_net, f"{self.info.blob}_{name}", self.param, value, shape, dtype, **fill)
        self.optimizer.note_state(blob, shared=False)
        return blob

    def keep(self, blob: BlobReference) -> None:
        """Lists a blob that was made elsewhere among those that a checkpoint needs."""
        self.init_net.ledger.state[str(blob)] = None

    def constant(self, value: float, name: str | None = None) -> BlobReference:
        """A float32 of shape [1] on the parameter's device, made once by the init net.

        It is called `<name>_<device>`, unless another value has that name already.
        """
        device, values = current_device(), self.init_net.ledger.named_constants
        place = f"_{device.device_type}_{device.device_id}{device.node_name}"
        if name is None or values.setdefault(ScopedName(name + place), value) != value:
            name = "ONE" if value == 1 else f"constant_{value:.9g}"
        blob = ScopedBlobReference(name + place, self.init_net)
        if not self.init_net.BlobIsDefined(blob):
            self.init_net.ConstantFill([], blob, shape=[1], value=float(value))
        return blob

    def temporary(self, name: str) -> BlobReference:
        """A name for an intermediate result."""
        return BlobReference(f"{self.info.blob}_{name}", self.net)

    def emit(
        self, op_type: str, state: list[Any], *more: Any, outputs: list[Any] | None = None, **arguments: Any
    ) -> None:
        """Adds `op_type(param, *state, gradient, *more) -> param, *state, *outputs`: the usual layout of an update.

        For a sparse gradient, the operator is `Sparse<op_type>` and the gradient is its indices and values.
        """
        op_type = op_type if not self.sparse or "Sparse" in op_type else "Sparse" + op_type
        inputs = [self.param, *state, *self.gradient_inputs, *more]
        self.net.add_operator(op_type, inputs, [self.param, *state, *(outputs or ())], **arguments)

    def require_dense(self, what: str) -> None:
        remedy = "Give it another optimizer, look it up with dense_gradient=True, or give stages=[stages.dense]"
        demand(not self.sparse, f"{what} needs a dense gradient, but that of '{self.info.blob}' is sparse. {remedy}.")

    def require_sparse(self, what: str) -> None:
        remedy = "Give it another optimizer through model.get_param_info(param).optimizer, or minimize(params=...)"
        demand(self.sparse, f"{what} needs a sparse gradient, but that of '{self.info.blob}' is dense. {remedy}.")
