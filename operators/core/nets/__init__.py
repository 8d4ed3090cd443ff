"""The one library for reading and editing nets. What it knows of an operator comes from the operator's declaration."""

from operators.core.nets.editing import (
    argument,
    body,
    device_of,
    find_argument,
    make_op,
    nested,
    nets_within,
    put_argument,
)
from operators.core.nets.flow import (
    changes_nothing,
    flow_of,
    has_effects,
    has_sub_nets,
    inner_ops,
    leaves_of,
    read_from_outside,
    reads_of,
    rename,
    results_of,
    writes_of,
    written_by,
)
from operators.core.nets.ordering import hazards, memory_owners, views_among
from operators.core.nets.rewrites import move_to, switch_to_test, with_blobs_listed
from operators.core.nets.slices import backward_slice
from operators.core.nets.versions import Ssa, Version, Versions, blob_of, versions_of

__all__ = [
    "Ssa",
    "Version",
    "Versions",
    "argument",
    "backward_slice",
    "blob_of",
    "body",
    "changes_nothing",
    "device_of",
    "find_argument",
    "flow_of",
    "has_effects",
    "has_sub_nets",
    "hazards",
    "inner_ops",
    "leaves_of",
    "make_op",
    "memory_owners",
    "move_to",
    "nested",
    "nets_within",
    "put_argument",
    "read_from_outside",
    "reads_of",
    "rename",
    "results_of",
    "switch_to_test",
    "versions_of",
    "views_among",
    "with_blobs_listed",
    "writes_of",
    "written_by",
]
