"""The workloads as an idiomatic PyTorch script, eager or under torch.compile."""

import torch
import torch.nn.functional as F
from torch_layers import TorchLayers
from workloads import LSTM_LAYERS, LSTM_WIDTH, Dlrm, Everyday, bottlenecks, resnet_blocks


def dense_stack(x, name, p, relu_last):
    depth = sum(key.startswith(name) and key.endswith("_w") for key in p)
    for i in range(depth):
        x = F.linear(x, p[f"{name}{i}_w"], p[f"{name}{i}_b"])
        if relu_last or i < depth - 1:
            x = F.relu(x)
    return x


def dlrm(spec, p, device, wrap):
    pairs = torch.from_numpy(spec.pairs()).to(device)

    @wrap  # torch.compile does not take sparse gradients, so the look-ups stay outside it
    def interact(dense, pooled, label):
        bottom = dense_stack(dense, "bottom", p, True)
        stacked = torch.stack([bottom, *pooled], 1)
        lower = torch.bmm(stacked, stacked.transpose(1, 2)).flatten(1).index_select(1, pairs)
        logits = dense_stack(torch.cat([bottom, lower], 1), "top", p, False)
        return logits.sigmoid() if label is None else F.binary_cross_entropy_with_logits(logits, label.float())

    def loss(batch):
        pooled = []
        for t in range(len(spec.rows)):
            lengths = batch[f"lengths{t}"]
            pooled.append(
                F.embedding_bag(batch[f"ids{t}"], p[f"table{t}"], lengths.cumsum(0) - lengths, mode="sum", sparse=True)
            )
        return interact(batch["dense"], pooled, batch.get("label"))

    return loss


@torch.compiler.disable  # it fails on the fused LSTM
def last_state(x, p):
    """Through the fused LSTM, whose gates are in the order i, f, g, o. Caffe2's are i, f, o, g."""
    names = [f"lstm{n}/{name}_{kind}" for n in range(LSTM_LAYERS) for kind in "wb" for name in ("i2h", "gates_t")]
    weights = [torch.cat([p[name].chunk(4)[gate] for gate in (0, 1, 3, 2)]) for name in names]
    zeros = x.new_zeros(LSTM_LAYERS, len(x), LSTM_WIDTH)
    return torch.lstm(x, (zeros, zeros), weights, True, LSTM_LAYERS, 0.0, True, False, True)[0][:, -1]


def resnet50(spec, p, device, wrap):
    """With its batch norms folded, as `torch.nn.utils.fuse_conv_bn_eval` leaves it."""
    folded = {}
    for name in (key[:-5] for key in p if key.endswith("_bn_s")):
        statistics = p[name + "_bn_rm"], p[name + "_bn_riv"], 1e-5, p[name + "_bn_s"], p[name + "_bn_b"]
        w, b = torch.nn.utils.fuse_conv_bn_weights(p[name + "_w"], None, *statistics)
        folded[name] = w.detach().contiguous(memory_format=torch.channels_last), b.detach()

    def conv(x, name, stride=1):
        return F.conv2d(x, *folded[name], stride=stride, padding=folded[name][0].shape[-1] // 2)

    @wrap
    def logits(batch):
        x = F.max_pool2d(conv(batch["data"].contiguous(memory_format=torch.channels_last), "stem", 2).relu_(), 3, 2, 1)
        for name, inputs, width, stride in bottlenecks():
            skip = conv(x, name + "skip", stride) if inputs != 4 * width else x
            x = conv(conv(conv(x, name + "a").relu_(), name + "b", stride).relu_(), name + "c").add_(skip).relu_()
        return dense_stack(x.mean((2, 3)), "fc", p, False)

    return logits


def classifier(spec, p, device, wrap):
    running = {
        key[:-5]: (torch.zeros_like(v.data), torch.ones_like(v.data)) for key, v in p.items() if key.endswith("_bn_s")
    }

    def conv_bn(x, name, stride=1):
        w = p[name + "_w"]
        x = F.conv2d(x, w, stride=stride, padding=w.shape[-1] // 2)
        return F.batch_norm(x, *running[name], p[name + "_bn_s"], p[name + "_bn_b"], training=True)

    @wrap
    def loss(batch):
        x = batch["data"]
        if x.ndim == 4:
            x = x.contiguous(memory_format=torch.channels_last)
        if spec.kind == "lenet":
            for name in "conv0", "conv1":
                x = F.max_pool2d(F.conv2d(x, p[name + "_w"], p[name + "_b"]), 2)
        elif spec.kind == "resnet":
            x = F.relu(conv_bn(x, "stem"))
            for name, _, _, stride in resnet_blocks():
                skip = conv_bn(x, name + "skip", stride) if stride > 1 else x
                x = F.relu(conv_bn(F.relu(conv_bn(x, name + "a", stride)), name + "b") + skip)
            x = x.mean((2, 3))
        elif spec.kind == "lstm":
            x = last_state(x, p)
        return F.cross_entropy(dense_stack(x.flatten(1), "fc", p, False), batch["label"].long())

    return loss


def everyday(spec, p, device, wrap):
    model = wrap(lambda batch, rows: spec.model(TorchLayers(p, batch, rows)))
    tables = [name for name in p if name.startswith("table")]
    return lambda batch: model(
        batch, {name: F.embedding(batch["ids" + name[5:]], p[name], sparse=True) for name in tables}
    )


def optimizers(spec, p):
    if spec.optimizer == "adagrad":
        return [torch.optim.Adagrad(p.values(), spec.rate, eps=1e-4)]
    if spec.optimizer != "adam":
        return [torch.optim.SGD(p.values(), spec.rate, momentum=0.9 * (spec.optimizer == "momentum"))]
    tables = [value for name, value in p.items() if name.startswith("table")]
    dense = [value for name, value in p.items() if not name.startswith("table")]
    made = [torch.optim.Adam(dense, spec.rate, fused=True)] + (
        [torch.optim.SparseAdam(tables, spec.rate)] if tables else []
    )
    for value in p.values():
        value.grad = torch.zeros_like(value)
    for value in tables:
        value.grad = value.grad.to_sparse(1)
    for update in made:
        update.step()  # moves nothing; Caffe2's Adam counts its first step as 2
    return made


def trainer(spec, weights, example, threads, variant):
    """Returns step(batch) -> loss and fetch(name) -> weights. `variant` may hold 'compile' and 'cuda'."""
    torch.set_num_threads(threads)
    device = "cuda" if "cuda" in variant else "cpu"
    p = {name: torch.from_numpy(value).to(device).requires_grad_() for name, value in weights.items()}
    wrap = torch.compile if "compile" in variant else lambda function: function
    loss_of = {Dlrm: dlrm, Everyday: everyday}.get(type(spec), classifier)(spec, p, device, wrap)
    updates = optimizers(spec, p)

    def step(batch):
        for update in updates:
            update.zero_grad()
        loss = loss_of({name: torch.from_numpy(value).to(device) for name, value in batch.items()})
        loss.backward()
        for update in updates:
            update.step()
        return loss.item()

    return step, lambda name: p[name].detach().cpu().numpy()


def scorer(spec, weights, example, threads, variant):
    """Returns score(batch) -> outputs."""
    torch.set_num_threads(threads)
    p = {name: torch.from_numpy(value) for name, value in weights.items()}
    wrap = (
        (lambda function: torch.compile(function, options={"freezing": True})) if variant else lambda function: function
    )
    forward = (dlrm if isinstance(spec, Dlrm) else resnet50)(spec, p, "cpu", wrap)

    @torch.inference_mode()
    def score(batch):
        return forward({name: torch.from_numpy(value) for name, value in batch.items()}).numpy()

    return score
