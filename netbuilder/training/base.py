"""The base of all optimizers: the rate, the stages, and the list of state."""

import collections
import copy
import difflib
import inspect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference, ScopedBlobReference
from netbuilder.modeling.errors import demand
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.parameter_info import ParameterInfo
from netbuilder.training import stages as standard_stages
from netbuilder.training.applying import apply_gradients
from netbuilder.training.early_updates import move_updates_early
from netbuilder.training.minimizing import with_gradients
from netbuilder.training.repeats import note_applied, refuse_repeat
from netbuilder.training.schedules import Policy, Schedule
from netbuilder.training.stages import Stage
from netbuilder.training.state import BuildUniqueMutexIter, current_device, facts_of, on_host, placed_on
from netbuilder.training.update import Update
from operators.core.errors import NetError, NetWarning
from operators.core.gradient import GradientSlice
from operators.optim.policies import SETTINGS, is_setting
from operators.proto import caffe2_pb2
from workspace.graph import origins

_instances: collections.defaultdict[str, Iterator[int]] = collections.defaultdict(itertools.count)
_BUILD_OPTIONS = ("max_gradient_norm", "allow_lr_injection", "early_updates", "accumulate")
_LIKENESS = 0.75  # of a slip of the keyboard to the name that was meant


class AuxOptimizerParams(NamedTuple):
    local: list[BlobReference]  # each belongs to one parameter
    shared: list[BlobReference]


def _reference(blob: Any) -> Any:
    return GradientSlice(*map(BlobReference, blob)) if isinstance(blob, GradientSlice) else BlobReference(blob)


class Optimizer:
    """A subclass defines `update`. The rest, which every optimizer accepts, happens around it.

    `policy` is a schedule, or the name of a LearningRate policy whose settings are the remaining keywords.

    `stages` wrap each update: see `netbuilder.stages`. `sparse_dedup_aggregator` is "sum" or "mean", and merges the
    rows of a repeated id. A rate of 0 adds no update. A misspelt keyword raises; one that resembles nothing gives a
    warning, because Caffe2 ignores it and published scripts pass it.
    """

    uses_master_copy: ClassVar[bool] = True
    changes_only_the_gradient: ClassVar[bool] = False

    def __init__(
        self,
        base_learning_rate: float = 1.0,
        policy: str | Schedule = "fixed",
        sparse_dedup_aggregator: str | None = None,
        lars: float | None = None,
        stages: Sequence[Stage] = (),
        engine: str = "",
        **kwargs: Any,
    ) -> None:
        demand(
            0 <= base_learning_rate < math.inf,
            f"the learning rate is {base_learning_rate}, but must be positive: the optimizer chooses its sign",
        )
        self.base_learning_rate = base_learning_rate
        self.policy = policy
        self.sparse_dedup_aggregator = sparse_dedup_aggregator
        self.lars = lars
        self.stages = list(stages)
        self.engine = engine
        self.init_kwargs = {name: value for name, value in kwargs.items() if self._understands(name)}
        self._schedule(policy, self.init_kwargs)  # both refuse bad settings now, before any net has changed
        self._all_stages()
        self._aux_params = AuxOptimizerParams([], [])
        self._noted: set[str] = set()
        self._lr_multiplier: BlobReference | None = None
        self._suffixes: dict[str, dict[str, str]] = {}  # by net and multiplier, for the name of the scaled rate
        self._instance_num = next(_instances[type(self).__name__])

    def _understands(self, keyword: str) -> bool:
        if is_setting(keyword) or keyword in ("learning_rate_blob", "iter_val"):
            return True
        name = type(self).__name__
        if keyword in _BUILD_OPTIONS:
            raise TypeError(f"'{keyword}' goes to minimize() or a build_* function, not to {name}")
        known = {*SETTINGS, *_BUILD_OPTIONS, *inspect.signature(type(self)).parameters}
        known.update(inspect.signature(Optimizer).parameters)
        if keyword not in known and (meant := difflib.get_close_matches(keyword, known, 1, _LIKENESS)):
            raise TypeError(f"{name} has no keyword '{keyword}'. Did you mean '{meant[0]}'?")
        # Only a warning, because Caffe2's own tutorials give build_sgd a weight_decay that does nothing.
        hint = " Use add_weight_decay(model, ...)." if keyword == "weight_decay" else ""
        warnings.warn_explicit(
            f"{name} has no keyword '{keyword}', so it is ignored.{hint}", NetWarning, *origins.caller()
        )
        return False

    # What a subclass defines

    def update(self, update: Update) -> None:
        """Adds the operators that change `update.param`."""
        raise NotImplementedError(f"{type(self).__name__} must define update()")

    @property
    def rate_sign(self) -> float:
        """Most update operators add their step."""
        return -1.0

    @property
    def _signed_rate(self) -> float:
        return self.rate_sign * self.base_learning_rate

    @property
    def needs_rate(self) -> bool:
        return True

    @property
    def overwrites_gradient(self) -> bool:
        return bool(self.stages)

    def check(self, update: Update) -> None:
        """Raises if this optimizer cannot update the parameter. It is called before any operator is added."""

    # Using an optimizer

    def minimize(
        self,
        model: ModelHelper,
        loss: Any,
        params: Iterable[BlobLike] | None = None,
        *,
        max_gradient_norm: float | None = None,
        allow_lr_injection: bool = False,
        early_updates: bool = False,
        accumulate: int = 1,
    ) -> dict[Any, Any]:
        """Adds the backward pass of `loss`, and the updates of `params` (by default, all). Returns their gradients.

        Calls with the same loss share one backward pass. With `early_updates`, each update runs as soon as the
        backward pass has finished with its parameter. With `accumulate`, the parameters change only once in that
        many runs, by the mean of their gradients.

        Early updates give the same results, and a `dag` net can run them beside the rest of the pass. A Python operator
        must then list the parameters that it reads among its inputs.

        `max_gradient_norm` limits the norm of all gradients together, by scaling the rate; the updates then wait for
        every gradient. `allow_lr_injection` lets `set_lr_injection` multiply the rate, except that of a parameter's own
        optimizer.
        """
        infos = with_gradients(model, loss, params)
        apply_gradients(self, model, infos, max_gradient_norm, allow_lr_injection, accumulate=accumulate)
        if early_updates:
            move_updates_early(model.net)
        gradients = {info.blob: info.grad for info in infos}
        model.param_to_grad.update(gradients)
        return gradients

    def __call__(self, net: Net, param_init_net: Net, param: BlobLike | ParameterInfo, grad: Any = None) -> None:
        """Adds one parameter's update."""
        if not isinstance(param, ParameterInfo):
            param = ParameterInfo(None, BlobReference(param), grad=grad)
        if param.grad is None:
            raise NetError(f"'{param.blob}' has no gradient, so {type(self).__name__} has nothing to update")
        refuse_repeat(self, net, param)
        with placed_on(facts_of(param_init_net, param.blob).device):
            self._run(net, param_init_net, param)
        note_applied(self, net, param)

    def prepare(self, net: Net, param_init_net: Net, param_info: ParameterInfo) -> Update:
        update = Update(self, net, param_init_net, param_info, param_info.blob, _reference(param_info.grad))
        self.check(update)
        return update

    def _run(self, net: Net, param_init_net: Net, param_info: ParameterInfo) -> None:
        """Optimizers that were written for Caffe2 replace this method."""
        update = self.prepare(net, param_init_net, param_info)
        if self.base_learning_rate == 0:
            return
        if self.needs_rate:
            update.rate, _ = self.build_lr(
                net, param_init_net, self._signed_rate, policy=self.policy, **self.init_kwargs
            )
        endings = [stage(update) for stage in self._all_stages()]
        self.update(update)
        for ending in reversed(endings):
            if callable(ending):
                ending()

    def _all_stages(self) -> list[Stage]:
        first: list[Stage] = [standard_stages.master_copy] if self.uses_master_copy else []
        if self.sparse_dedup_aggregator:
            first.append(standard_stages.merge_repeats(self.sparse_dedup_aggregator))
        return [*first, *self.stages, *([] if self.lars is None else [standard_stages.lars(self.lars)])]

    @staticmethod
    def dedup(net: Net, sparse_dedup_aggregator: str | None, grad: GradientSlice) -> GradientSlice:
        return net.DeduplicateGradientSlices(grad, sparse_dedup_aggregator) if sparse_dedup_aggregator else grad

    # The rate

    @property
    def alpha(self) -> float:
        """Caffe2's name for the base rate of its adaptive optimizers."""
        return self.base_learning_rate

    @alpha.setter
    def alpha(self, rate: float) -> None:
        self.base_learning_rate = rate

    def scale_learning_rate(self, scale: float) -> None:
        """Affects the updates that are added from now on."""
        self.base_learning_rate *= scale

    def add_lr_multiplier(self, lr_multiplier: BlobLike | None) -> None:
        """The rate will be multiplied by this blob: one float32 on the host."""
        self._lr_multiplier = None if lr_multiplier is None else BlobReference(lr_multiplier)

    @property
    def rate_varies(self) -> bool:
        return self.policy != "fixed" or self._lr_multiplier is not None or self.lars is not None

    @staticmethod
    def _schedule(policy: str | Schedule, settings: dict[str, Any]) -> Schedule:
        settings = {name: value for name, value in settings.items() if name not in ("learning_rate_blob", "iter_val")}
        if isinstance(policy, str):
            return Policy(policy, **settings)
        if not isinstance(policy, Schedule):
            raise TypeError(f"a policy is a name or a schedule, not {type(policy).__name__}")
        demand(not settings, f"a schedule takes no further settings, but found {', '.join(settings)}")
        return policy

    def build_lr(
        self,
        net: Net,
        param_init_net: Net,
        base_learning_rate: float,
        learning_rate_blob: BlobLike | None = None,
        policy: str | Schedule = "fixed",
        iter_val: int = 0,
        **kwargs: Any,
    ) -> tuple[BlobReference, BlobReference]:
        """The rate on the current device, and the counter. A net computes each once, however often it is asked."""
        counter = self.counter(net, param_init_net, iter_val)
        rate = BlobReference(learning_rate_blob, net) if learning_rate_blob else self.device_blob("lr")
        if not net.BlobIsDefined(rate):
            self._emit_rate(self._schedule(policy, kwargs), net, counter, base_learning_rate, rate)
        if self._lr_multiplier is None:
            return BlobReference(rate, net), counter
        # Each minimize() has a norm of its own, and so a rate of its own.
        suffixes = self._suffixes.setdefault(net.Name(), {})
        suffix = suffixes.setdefault(str(self._lr_multiplier), f"_{len(suffixes)}" if suffixes else "")
        scaled = self.device_blob("scaled_lr" + suffix)
        if not net.BlobIsDefined(scaled):
            multiplier = net.CopyFromCPUInput(self._lr_multiplier, self.device_blob("lr_multiplier" + suffix))
            net.Mul([rate, multiplier], scaled, broadcast=1)
        return BlobReference(scaled, net), counter

    @staticmethod
    def _emit_rate(schedule: Schedule, net: Net, counter: BlobReference, base_rate: float, rate: BlobReference) -> None:
        if isinstance(schedule, Policy):
            schedule.emit(net, counter, base_rate, rate)
            return
        with on_host():  # beside the counter, so that no branch waits for a GPU
            scheduled = net.ConstantFill(
                [], rate + "_scheduled", value=0.0
            )  # what a branch writes must exist outside it
            schedule.emit(net, counter, base_rate, scheduled)
        net.CopyFromCPUInput(scheduled, rate)

    # Blobs

    def counter(self, net: Net, param_init_net: Net, iter_val: int = 0) -> BlobReference:
        counter = BuildUniqueMutexIter(param_init_net, net, iter_val=iter_val)
        param_init_net.ledger.state[str(counter)] = None
        self.note_state(counter, shared=True)
        return counter

    def note_state(self, blob: BlobReference, *, shared: bool) -> None:
        if str(blob) not in self._noted:
            self._noted.add(str(blob))
            (self._aux_params.shared if shared else self._aux_params.local).append(blob)

    def get_auxiliary_parameters(self) -> AuxOptimizerParams:
        return self._aux_params

    def get_cpu_blob_name(self, base_str: str, node_name: str = "") -> str:
        """The name of one of this optimizer's blobs on the host. That of its rate is "lr"."""
        return f"{type(self).__name__}_{self._instance_num}_{base_str}{node_name}_cpu"

    def get_gpu_blob_name(self, base_str: str, gpu_id: int, node_name: str = "") -> str:
        return f"{type(self).__name__}_{self._instance_num}_{base_str}{node_name}_gpu{gpu_id}"

    def make_unique_blob_name(self, base_str: str) -> str:
        """A name that belongs to this optimizer and the current device."""
        device = current_device()
        if device.device_type == caffe2_pb2.CUDA:
            return self.get_gpu_blob_name(base_str, device.device_id, device.node_name)
        return self.get_cpu_blob_name(base_str, device.node_name)

    def device_blob(self, name: str) -> BlobReference:
        return ScopedBlobReference(self.make_unique_blob_name(name))

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: copy.copy(value) for name, value in vars(self).items() if name != "_instance_num"}
