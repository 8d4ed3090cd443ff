def wiring(net, start=0):
    """Each operator as "Type inputs -> outputs"."""
    ops = net if isinstance(net, list) else (net.Proto() if hasattr(net, "Proto") else net).op[start:]
    return [" ".join([op.type, *op.input, "->", *op.output]) for op in ops]
