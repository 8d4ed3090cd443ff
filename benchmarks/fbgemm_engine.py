"""DLRM in PyTorch with FBGEMM's table-batched embeddings, whose backward pass is fused with their update."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from fbgemm_gpu.split_embedding_configs import EmbOptimType
from fbgemm_gpu.split_table_batched_embeddings_ops_common import EmbeddingLocation
from fbgemm_gpu.split_table_batched_embeddings_ops_training import ComputeDevice, SplitTableBatchedEmbeddingBagsCodegen
from torch_engine import dense_stack, optimizers
from workloads import Dlrm


def trainer(
    spec: Any, weights: dict[str, np.ndarray], example: dict[str, np.ndarray], threads: int, variant: str
) -> tuple[Callable, Callable]:
    """Returns step(batch) -> loss and fetch(name) -> weights."""
    assert isinstance(spec, Dlrm), "FBGEMM serves only the DLRM workloads"
    torch.set_num_threads(threads)
    numbers, width = range(len(spec.rows)), spec.bottom[-1]
    bags = SplitTableBatchedEmbeddingBagsCodegen(
        [(rows, width, EmbeddingLocation.HOST, ComputeDevice.CPU) for rows in spec.rows],
        optimizer={"sgd": EmbOptimType.EXACT_SGD, "adagrad": EmbOptimType.EXACT_ADAGRAD}[spec.optimizer],
        learning_rate=spec.rate, eps=1e-4,
    )  # fmt: skip
    tables = {f"table{t}": table for t, table in enumerate(bags.split_embedding_weights())}
    for name, table in tables.items():
        table.copy_(torch.from_numpy(weights[name]))
    p = {name: torch.from_numpy(value).requires_grad_() for name, value in weights.items() if name not in tables}
    pairs, (update,) = torch.from_numpy(spec.pairs()), optimizers(spec, p)

    def step(batch: dict[str, np.ndarray]) -> float:
        ids = np.concatenate([batch[f"ids{t}"] for t in numbers])
        offsets = np.concatenate([[0], *(batch[f"lengths{t}"] for t in numbers)]).cumsum()
        pooled = bags(torch.from_numpy(ids), torch.from_numpy(offsets)).view(spec.batch, -1, width)
        bottom = dense_stack(torch.from_numpy(batch["dense"]), "bottom", p, True)
        stacked = torch.cat([bottom[:, None], pooled], 1)
        lower = torch.bmm(stacked, stacked.mT).flatten(1).index_select(1, pairs)
        logits = dense_stack(torch.cat([bottom, lower], 1), "top", p, False)
        loss = F.binary_cross_entropy_with_logits(logits, torch.from_numpy(batch["label"]).float())
        update.zero_grad()
        loss.backward()
        update.step()
        return loss.item()

    return step, lambda name: {**tables, **p}[name].detach().numpy()
