"""Training on several devices and ranks: see docs/distributed.md."""

from netbuilder.distributed.checkpoints import restore_checkpoint, save_checkpoint
from netbuilder.distributed.parameter_server import Role, split_for_servers
from netbuilder.distributed.ranks import gather, local_rank, rank, rendezvous, set_timeout, size
from netbuilder.distributed.replicas import table_owners, table_rows

__all__ = [
    "Role",
    "gather",
    "local_rank",
    "rank",
    "rendezvous",
    "restore_checkpoint",
    "save_checkpoint",
    "set_timeout",
    "size",
    "split_for_servers",
    "table_owners",
    "table_rows",
]
