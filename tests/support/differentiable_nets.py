"""Random nets in which every operator has a gradient."""

from netbuilder import core

SIZE = 3
INPUTS = ["x0", "x1", "x2"]
IN_PLACE = ["Sigmoid", "Tanh", "Negative", "Scale", "Sqr", "Add", "Sum"]
KINDS = [*IN_PLACE, "Sub", "Mul", "Sum", "Copy", "FC", "Transpose", "Gather", "SparseLengthsSum"]


def add_operator(net, kind, a, b, out):
    more = {"Add": [b], "Sub": [b], "Mul": [b], "Sum": [b], "FC": [b, "bias"], "Gather": ["ids"]}
    more["SparseLengthsSum"] = ["ids", "lengths"]
    getattr(net, kind)([a, *more.get(kind, [])], out, scale=0.5 if kind == "Scale" else None)


def random_net(rng, overwrites):
    """Every blob is SIZE × SIZE, so that any can feed any operator."""
    net, blobs = core.Net("random"), list(INPUTS)
    for step in range(rng.randint(1, 9)):
        kind, a, b, out = rng.choice(KINDS), rng.choice(blobs), rng.choice(blobs), f"b{step}"
        if overwrites and rng.random() < 0.3:
            others = [blob for blob in blobs if blob not in (a, b, *INPUTS)]
            out = a if kind in IN_PLACE and a != b else rng.choice(others or [out])
        add_operator(net, kind, a, b, out)
        blobs += [out] * (out not in blobs)
    written = [op.output[0] for op in net.Proto().op]
    return net, sorted({written[-1], rng.choice(written)})
