"""Training with parameter servers, which hold the parameters and run the optimizer."""

from typing import Any

from netbuilder.distributed.ranks import rank, size
from netbuilder.distributed.server_nets import LINK, Split
from netbuilder.graph.references import BlobLike
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError
from operators.mpi.servers import PULL
from operators.mpi.trainers import ask
from operators.mpi.worlds import channel_of
from workspace.current import current


class Role:
    """What this rank runs: `init_net` once, and then `net`.

    A trainer runs `net` for each batch, and then calls `finish`. One run of a server's `net` lasts until all have.
    Both may then start again, as for another epoch.
    """

    def __init__(self, model: ModelHelper, trainers: int, split: Split | None) -> None:
        self.trainers = trainers  # they are the first ranks
        self.is_server = rank() >= trainers
        self._split, self._whole = split, model
        self._model = model if split is None else split.server(rank()) if self.is_server else split.trainer()
        self._finishing_net = None if split is None or self.is_server else split.finishing_net()
        self.init_net, self.net = self._model.param_init_net, self._model.net

    def finish(self) -> None:
        """Waits for the other trainers, and leaves the final dense parameters in this workspace."""
        if self._finishing_net is not None:
            current().run_net_once(self._finishing_net)
            for name in self._finishing_net.Proto().op[0].output:
                current().blob(name).unplaced = True  # it goes to the device of its next reader

    def fetch(self, blob: BlobLike) -> Any:
        """FetchBlob, which on a trainer also reaches the blobs of servers that are running."""
        server = None if self._split is None or self.is_server else self._split.server_of(str(blob))
        if server is None:
            return current().fetch_blob(blob)
        return ask(channel_of(current().read(LINK)), f"fetch({blob!s})", PULL, [str(blob)], (server,))[0]


def split_for_servers(model: ModelHelper, servers: int = 1, *, synchronous: bool = True) -> Role:
    """Splits a model that has its optimizer: the last `servers` ranks serve, and the others train.

    A synchronous step applies the mean of all trainers' gradients; an asynchronous one, a single trainer's. In a job
    of one rank nothing is split, and the role is a trainer's with the model's own nets.

    Whatever updates the parameters moves to the servers' CPUs: decay, clipping, the optimizer, its state and the
    schedule. An If or While moves whole. So feed a blob that only updates read, such as `lr_injection`, on the servers.
    An update may depend on the batch only through a gradient. Parameters are placed whole, by size; those whose updates
    depend on each other, as under `max_gradient_norm`, share a server. Running statistics stay with each trainer.
    Synchronous trainers must take equally many steps. `save_checkpoint` and `restore_checkpoint` take the role.
    """
    if model._replicas is not None:
        raise NetError(f"model '{model.name}' has been parallelized: parameter servers take a model for one device")
    if servers < 1 or 1 < size() <= servers:
        raise NetError(f"servers={servers}, but it must be at least 1, and leave a trainer among the {size()} ranks")
    if size() == 1:
        return Role(model, 1, None)
    return Role(model, size() - servers, Split(model, size() - servers, servers, synchronous))
