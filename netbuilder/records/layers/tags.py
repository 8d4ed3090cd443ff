"""Tags say which of the generated nets a layer belongs to."""

import contextlib
from collections.abc import Iterable
from typing import ClassVar

from netbuilder.modeling.context import DefaultManaged

__all__ = ["TagContext", "Tags"]


class TagContext(DefaultManaged):
    def __init__(self, tags: Iterable[str] | None = None) -> None:
        self.tags = list(tags or ())

    def add_tags(self, tags: list[str]) -> None:
        self.tags.extend(tags)

    def remove_tags(self, tags: list[str]) -> None:
        """Removes the tags that were added last."""
        del self.tags[len(self.tags) - len(tags) :]


class Tags(contextlib.ContextDecorator):
    """`with Tags(Tags.TRAIN_ONLY):` tags the layers that are added in the block. Any text may be a tag."""

    EXCLUDE_FROM_TRAIN = "exclude_from_train"
    EXCLUDE_FROM_EVAL = "exclude_from_eval"
    EXCLUDE_FROM_PREDICTION = "exclude_from_prediction"
    EXCLUDE_FROM_ACCUMULATE_PRED = "exclude_from_accumulate_pred"
    TRAIN_ONLY: ClassVar[list[str]] = [EXCLUDE_FROM_PREDICTION, EXCLUDE_FROM_EVAL, EXCLUDE_FROM_ACCUMULATE_PRED]
    EVAL_ONLY: ClassVar[list[str]] = [EXCLUDE_FROM_PREDICTION, EXCLUDE_FROM_TRAIN, EXCLUDE_FROM_ACCUMULATE_PRED]
    PREDICTION_ONLY: ClassVar[list[str]] = [EXCLUDE_FROM_TRAIN, EXCLUDE_FROM_EVAL, EXCLUDE_FROM_ACCUMULATE_PRED]

    # These have no effect here, as in Caffe2's own instantiator.
    PREPROCESSING = "preprocessing"
    HANDLE_AS_SPARSE_LAYER = "handle_as_sparse_layer"
    PREFER_GPU = "prefer_gpu"
    CPU_ONLY = "cpu_only"
    LOCAL = "local"

    def __init__(self, tags: str | list[str]) -> None:
        self.tags = [tags] if isinstance(tags, str) else list(tags)

    def __enter__(self) -> "Tags":
        TagContext.current().add_tags(self.tags)
        return self

    def __exit__(self, *exception: object) -> None:
        TagContext.current().remove_tags(self.tags)
