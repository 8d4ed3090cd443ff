"""Twenty steps of each optimizer. Run this file with PyTorch installed to record torch_results.npz again."""

from pathlib import Path

import numpy as np

RESULTS = Path(__file__).with_name("torch_results.npz")
DTYPES = ("float32", "float64")
SHAPES = [(9, 5), (19,), (), (3, 2, 2)]
STEPS = 20

# name: the function, its settings, and whether gradients are sparse
CASES = {
    "sgd": ("sgd", {"lr": 0.1, "weight_decay": 0.1}, False),
    "sgd_dampened": ("sgd", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.01}, False),
    "sgd_nesterov": ("sgd", {"lr": 0.1, "momentum": 0.8, "nesterov": True}, False),
    "sgd_sparse": ("sgd", {"lr": 0.1}, True),
    "sgd_sparse_momentum": ("sgd", {"lr": 0.1, "momentum": 0.9}, True),
    "adagrad_defaults": ("adagrad", {}, False),
    "adagrad": ("adagrad", {"lr": 0.3, "weight_decay": 0.1, "lr_decay": 0.05, "eps": 0.01}, False),
    "adagrad_sparse": ("adagrad", {"lr": 0.3, "lr_decay": 0.05}, True),
    "adam_defaults": ("adam", {}, False),
    "adam": ("adam", {"lr": 0.1, "beta1": 0.8, "beta2": 0.9, "eps": 0.01, "weight_decay": 0.1}, False),
    "adam_amsgrad": ("adam", {"lr": 0.1, "beta1": 0.9, "beta2": 0.5, "amsgrad": True}, False),
    "adam_sparse": ("adam", {"lr": 0.1, "eps": 0.01}, True),
    "adamw_defaults": ("adamw", {}, False),
    "adamw": ("adamw", {"lr": 0.1, "beta1": 0.7, "beta2": 0.6, "weight_decay": 0.2, "amsgrad": True}, False),
    "rmsprop_defaults": ("rmsprop", {}, False),
    "rmsprop": ("rmsprop", {"alpha": 0.9, "eps": 0.01, "weight_decay": 0.1, "momentum": 0.5, "centered": True}, False),
    "rmsprop_sparse": ("rmsprop", {"alpha": 0.9, "momentum": 0.5}, True),
}


def inputs(dtype, sparse):
    """The parameters, and each step's gradients. Sparse ones always repeat an index."""
    rng, shapes = np.random.RandomState(0), [shape for shape in SHAPES if shape or not sparse]

    def draw(shape):
        return np.array(rng.standard_normal(shape), dtype)

    def gradient(shape):
        return (rng.randint(0, shape[0], 4)[[0, 1, 2, 0, 3]], draw((5, *shape[1:]))) if sparse else draw(shape)

    return [draw(shape) for shape in shapes], [[gradient(shape) for shape in shapes] for _ in range(STEPS)]


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def with_torch(function, settings, sparse, dtype):
    import torch

    start, steps = inputs(dtype, sparse)
    params, settings = [torch.tensor(value) for value in start], dict(settings)
    if "beta1" in settings:
        settings["betas"] = settings.pop("beta1"), settings.pop("beta2")
    names = {"sgd": "SGD", "adagrad": "Adagrad", "adam": "SparseAdam" if sparse else "Adam", "adamw": "AdamW"}
    optimizer = getattr(torch.optim, names.get(function, "RMSprop"))(params, **settings)
    for grads in steps:
        for param, grad in zip(params, grads):
            made = torch.sparse_coo_tensor(grad[0][None], grad[1], param.shape) if sparse else torch.tensor(grad)
            param.grad = made.to_dense() if function == "rmsprop" else made  # which takes no sparse gradient there
        optimizer.step()
    return flat([param.numpy() for param in params])


if __name__ == "__main__":
    np.savez(
        RESULTS, **{f"{name}_{dtype}": with_torch(*case, dtype) for name, case in CASES.items() for dtype in DTYPES}
    )
