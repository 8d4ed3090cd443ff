import numpy as np

from netbuilder import data


def written(folder, content, name="log"):
    (path := folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def whole(batches):
    batches = list(batches)
    return {name: np.concatenate([batch[name] for batch in batches]).tolist() for name in batches[0]}


def read(files, features, batch_size=3, **options):
    return whole(data.Reader(files, features, batch_size, **options))
