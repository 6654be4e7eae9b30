"""Save small MXNet checkpoints, and what MXNet itself computes from them, for the tests.

MXNet does not import beside NumPy 2, so this runs in an environment of its own, on x86-64:

    python3.11 -m venv build/mxnet
    build/mxnet/bin/pip install mxnet==1.9.1 numpy==1.23.5
    build/mxnet/bin/python tools/make_mxnet_fixtures.py [FOLDER]
"""

import json
import os
import sys
from pathlib import Path

# MXNet's own kernels are the reference, since oneDNN's vary with the processor.
os.environ.setdefault("MXNET_MKLDNN_ENABLED", "0")
os.environ.setdefault("MXNET_SUBGRAPH_BACKEND", "NONE")
os.environ.setdefault("MXNET_STORAGE_FALLBACK_LOG_VERBOSE", "0")

import mxnet as mx
import numpy as np
from mxnet import sym

FIXTURES = Path(__file__).parents[1] / "tests/graphs/mxnet/fixtures"


def mobilefacenet():
    """InsightFace's layers and names, with few channels."""

    def linear(x, name, filters, kernel=1, stride=1, pad=0, groups=1):
        x = sym.Convolution(
            x, name=f"{name}_conv2d", num_filter=filters, num_group=groups, no_bias=True,
            kernel=(kernel, kernel), stride=(stride, stride), pad=(pad, pad),
        )  # fmt: skip
        return sym.BatchNorm(x, name=f"{name}_batchnorm", fix_gamma=False, momentum=0.9)

    def block(x, name, *args, **options):
        return sym.LeakyReLU(linear(x, name, *args, **options), act_type="prelu", name=name)

    def bottleneck(x, name, stride):
        x = block(block(x, f"{name}_sep", 8), f"{name}_dw", 8, 3, stride, pad=1, groups=8)
        return linear(x, f"{name}_proj", 4)

    x = sym.identity(sym.var("data"), name="id")
    x = block((x - 127.5) * 0.0078125, "conv_1", 4, 3, 2, pad=1)
    x = bottleneck(block(x, "conv_2_dw", 4, 3, pad=1, groups=4), "dconv_23", 2)
    x = bottleneck(x + bottleneck(x, "res_3", 1), "dconv_34", 2)
    x = linear(block(x, "conv_6sep", 16), "conv_6dw", 16, 2, groups=16)
    weight = sym.var("pre_fc1_weight", lr_mult=1.0, wd_mult=10.0)
    x = sym.FullyConnected(sym.Dropout(x, p=0.4), weight, num_hidden=8, name="pre_fc1")
    embedding = sym.BatchNorm(x, fix_gamma=True, eps=2e-5, name="fc1")
    logits = sym.FullyConnected(sym.L2Normalization(embedding), num_hidden=5, name="fc7")
    return [embedding, sym.SoftmaxOutput(logits, name="softmax")]


def linear_layers(x, line, volume):
    yield sym.Convolution(x, num_filter=2, kernel=(3, 2), stride=(2, 1), pad=(1, 0), dilate=(1, 2))
    yield sym.Convolution(x, num_filter=2, kernel=(3, 3), num_group=2, layout="NCHW", workspace=8)
    yield sym.Convolution(line, num_filter=2, kernel=(3,), stride=(2,))
    yield sym.Convolution(volume, num_filter=2, kernel=(2, 2, 3), pad=(0, 1, 0))
    yield sym.Convolution_v1(x, num_filter=2, kernel=(3, 3), stride=(2, 2), pad=(1, 1))
    strided = {"num_filter": 2, "kernel": (3, 3), "stride": (2, 2)}
    yield sym.Deconvolution(x, pad=(1, 2), adj=(1, 0), no_bias=False, **strided)
    yield sym.Deconvolution(x, target_shape=(10, 11), num_group=2, **strided)
    yield sym.Deconvolution(x, num_filter=1, kernel=(2, 2), dilate=(2, 1))
    yield sym.Deconvolution(line, num_filter=1, kernel=(2,), stride=(2,))
    yield sym.FullyConnected(x, num_hidden=2, no_bias=True)
    yield sym.FullyConnected(x, num_hidden=2, flatten=False)


def normalization(x, line):
    yield from (sym.BatchNorm(x), sym.BatchNorm(line, axis=-1, fix_gamma=False, eps=0.1))
    yield sym.BatchNorm_v1(x, fix_gamma=False)
    yield sym.contrib.SyncBatchNorm(x, key="sync", fix_gamma=False)
    yield from (sym.InstanceNorm(x), sym.LayerNorm(line), sym.LayerNorm(x, axis=1, eps=0.1))
    yield from (sym.L2Normalization(x, mode=mode) for mode in ("instance", "channel", "spatial"))
    yield sym.L2Normalization(line, eps=0.5)
    yield from (sym.LRN(x * 30, nsize=3), sym.LRN(x, nsize=3, alpha=0.3, beta=0.6, knorm=1))


def activations(x, line):
    for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign"):
        yield sym.Activation(line, act_type=kind)
    for kind in ("leaky", "prelu", "rrelu", "elu", "selu", "gelu"):
        yield sym.LeakyReLU(line, act_type=kind)[0]
    yield from (sym.LeakyReLU(line, act_type=kind, slope=0.1) for kind in ("leaky", "elu"))
    yield sym.LeakyReLU(line, sym.var("shared_gamma", shape=(1,)), act_type="prelu")
    yield sym.LeakyReLU(sym.flatten(line), act_type="prelu")
    yield from (sym.hard_sigmoid(line), sym.hard_sigmoid(line, alpha=0.6, beta=0.4))
    yield from (sym.softmax(line), sym.softmax(line, axis=1, temperature=2), sym.log_softmax(line))
    yield from (sym.SoftmaxActivation(line), sym.SoftmaxActivation(x, mode="channel"))
    yield sym.Softmax(sym.flatten(line))
    yield from (sym.SoftmaxOutput(line), sym.SoftmaxOutput(line, preserve_shape=True))
    label = sym.reshape(sym.var("map_label", shape=(2, 1, 7)), (2, 7), name="flat_label")
    yield sym.SoftmaxOutput(line, label, multi_output=True, use_ignore=True)
    yield from (sym.LinearRegressionOutput(line), sym.LogisticRegressionOutput(line))
    yield from (sym.MAERegressionOutput(line), sym.SVMOutput(sym.flatten(line)))
    yield from (sym.MakeLoss(line, grad_scale=2), sym.make_loss(line), sym.Dropout(line))


def pooling(x, line, volume):
    window = {"kernel": (3, 3), "stride": (2, 2)}
    for options in [
        {"pool_type": "max"},
        {"pool_type": "avg"},
        {"pool_type": "avg", "count_include_pad": False},
        {"pool_type": "sum"},
        *({"pool_type": "lp", "p_value": power} for power in (1, 2, 3)),
    ]:
        yield sym.Pooling(x, pad=(1, 1), **window, **options)
        yield sym.Pooling(x, pad=(1, 1), pooling_convention="full", **window, **options)
        yield sym.Pooling(x, pooling_convention="full", **window, **options)
        yield sym.Pooling(x, global_pool=True, pad=(1, 1), **window, **options)
    yield sym.Pooling(x, kernel=(2, 3))
    yield sym.Pooling(line, kernel=(3,), stride=(2,), pad=(0, 0, 0), pooling_convention="same")
    yield sym.Pooling(volume, kernel=(2, 2, 2), stride=(1, 2, 2), pool_type="avg")
    yield sym.contrib.AdaptiveAvgPooling2D(x)
    for size in (2, (5, 3), (3, 4), (7, 2)):
        yield sym.contrib.AdaptiveAvgPooling2D(x, output_size=size)


def resizing(x):
    small = sym.slice(x, begin=(0, 0, 0, 0), end=(1, 2, 3, 4))
    double = sym.UpSampling(small, scale=2, sample_type="nearest")
    yield sym.UpSampling(small, scale=3, sample_type="nearest")
    for merge in ("concat", "sum"):
        yield sym.UpSampling(small, double, scale=2, sample_type="nearest", multi_input_mode=merge)
    for scale in (2, 3):
        yield sym.UpSampling(small, scale=scale, sample_type="bilinear", num_filter=2)
    resize = sym.contrib.BilinearResize2D
    yield from (resize(small, height=5, width=7), resize(small, like=x, mode="like"))
    for height, width in [(5, 7), (1, 3)]:
        yield resize(small, height=height, width=width, align_corners=False)
    yield from (
        resize(small, scale_height=1.5, scale_width=2, mode=m) for m in ("size", "odd_scale")
    )
    for mode in ("to_even_down", "to_even_up", "to_odd_down", "to_odd_up"):
        yield resize(small, mode=mode)
    for mode in ("constant", "edge", "reflect"):
        yield sym.Pad(small, mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 3, 0), constant_value=1.5)
    yield from (sym.Crop(x, h_w=(2, 3), offset=(1, 2)), sym.Crop(x, h_w=(2, 3), center_crop=True))
    yield from (
        sym.Crop(x, small),
        sym.slice_like(x, small),
        sym.slice_like(x, small, axes=(1, -1)),
    )
    yield from (sym.depth_to_space(sym.Concat(x, -x), 2), sym.space_to_depth(double, 2))


def arithmetic(line):
    x = sym.slice_axis(line, axis=2, begin=0, end=2)
    positive, column = sym.abs(x) + 0.5, sym.var("column_gamma", shape=(1, 3, 1))
    yield from (f(x) for f in (sym.relu, sym.sigmoid, sym.tanh, sym.softsign, sym.exp, sym.erf))
    yield from (f(x) for f in (sym.negative, sym.sign, sym.floor, sym.ceil, sym.sin, sym.cos))
    yield from (f(positive) for f in (sym.log, sym.sqrt, sym.rsqrt, sym.reciprocal, sym.square))
    yield from (x + positive, x - positive, x * positive, x / positive, positive**x)
    yield from (sym.maximum(x, -x), sym.minimum(x, -x), sym.add_n(x, positive, x))
    yield from (x - 2, 2 - x, x * 0.3, x / 3, 3 / positive, positive**1.5, sym.pow(2, x))
    yield from (sym.maximum(x, 0.1), sym.minimum(x, 0.1), sym.clip(x, -0.5, 0.25), sym.BlockGrad(x))
    for name in ("add", "sub", "mul", "div", "power", "maximum", "minimum"):
        yield getattr(sym, f"broadcast_{name}")(positive, column)
    yield sym.broadcast_add(x, sym.var("row_beta", shape=(2,)))
    yield from (sym.Cast(x * 10, dtype) for dtype in ("int32", "int8", "float16", "float64"))
    yield sym.Cast(sym.Cast(positive * 20, "uint8"), "float32")
    yield from (f(x, axis=(0, -1)) for f in (sym.sum, sym.mean, sym.prod, sym.max, sym.min))
    yield from (sym.sum(x), sym.mean(x, keepdims=True), sym.mean(x, axis=1, exclude=True))
    yield from (sym.max(x, axis=(), exclude=True), sym.sum(x, axis=1, keepdims=True))
    yield from (sym.argmax(x, axis=1), sym.argmin(sym.relu(x), axis=-1, keepdims=True))


def shapes(line):
    for codes in [(0, -1), (-1, 0), (-3, -2), (-4, 1, -1, -2), (3, -1, 0), (0, -4, -1, 3, 0)]:
        yield sym.Reshape(line, shape=codes)
    yield from (sym.Reshape(line, shape=codes, reverse=True) for codes in [(-1, 0), (0, -3)])
    yield sym.Reshape(line, shape=(0, 0, 7, 1, -4), reverse=True)
    yield sym.Reshape(line, target_shape=(7, 0))
    yield sym.Reshape(line, target_shape=(9, 7, 0), keep_highest=True)
    yield from (sym.reshape_like(line, sym.transpose(line)), sym.transpose(line, (1, 0, 2)))
    yield from (sym.SwapAxis(line, 0, 2), sym.SwapAxis(line), sym.expand_dims(line, -1))
    thin = sym.slice(line, begin=(1, None, -2), end=(2, None, -1))
    yield from (sym.squeeze(thin), sym.squeeze(thin, -1), sym.squeeze(sym.sum(thin, keepdims=True)))
    yield from (sym.broadcast_to(thin, (2, 0, 3)), sym.broadcast_like(thin, line))
    yield from (sym.Concat(thin, -thin), sym.Concat(thin, -thin, dim=-1))
    yield from (sym.stack(thin, -thin), sym.stack(thin, -thin, axis=-1))
    yield from (sym.tile(thin, (2, 2)), sym.tile(thin, (2, 1, 2, 1)), sym.reverse(line, (0, 2)))
    yield from (sym.split(line, 3, squeeze_axis=True), sym.split(line, 2, 0), sym.split(thin, 1))
    yield sym.slice(line, begin=(None, None, 1), end=(None, None, 99), step=(None, -1, 2))
    yield sym.slice(line, begin=(0, 2, -1), end=(1, 0, -6), step=(1, -1, -2))
    yield from (sym.slice_axis(line, -1, -3, None), sym.slice_axis(line, 2, 1, -4))


def operators():
    x, line, volume = sym.var("data"), sym.var("line"), sym.var("volume")
    return [
        *linear_layers(x, line, volume),
        *normalization(x, line),
        *activations(x, line),
        *pooling(x, line, volume),
        *resizing(x),
        *arithmetic(line),
        *shapes(line),
    ]


def random_weight(random, name, shape):
    if name.endswith(("gamma", "moving_var")):
        return random.uniform(0.3, 1.3, shape)
    return random.normal(0, np.prod(shape[1:]) ** -0.5 if len(shape) > 1 else 0.3, shape)


def save(prefix, heads, inputs, random):
    symbol = sym.Group(heads)
    internals = symbol.get_internals()
    shapes = {name: values.shape for name, values in inputs.items()}
    executor = internals.simple_bind(mx.cpu(), grad_req="null", **shapes)
    saved = {}
    for kind, arrays in [("arg", executor.arg_dict), ("aux", executor.aux_dict)]:
        for name, array in arrays.items():
            if name not in inputs and not name.endswith("label"):
                array[:] = random_weight(random, name, array.shape)
                saved[f"{kind}:{name}"] = array
    # Before the run, which overwrites a fixed gamma with ones.
    mx.nd.save(f"{prefix}-0000.params", saved)
    compact = json.dumps(json.loads(symbol.tojson()), separators=(",", ":"))
    Path(f"{prefix}-symbol.json").write_text(compact + "\n")

    results = zip(internals.list_outputs(), executor.forward(is_train=False, **inputs), strict=True)
    variables = set(symbol.list_inputs())
    tensors = {
        name: values.asnumpy()
        for name, values in results
        if name not in variables and not name.endswith(("_mask", "label_output"))
    }
    np.savez_compressed(f"{prefix}.npz", **inputs, **tensors)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.RandomState(0)
    image = random.randint(0, 256, (2, 3, 16, 16)).astype(np.float32)
    save(folder / "mobilefacenet", mobilefacenet(), {"data": image}, random)
    sizes = {"data": (1, 4, 5, 6), "line": (2, 3, 7), "volume": (1, 2, 3, 4, 4)}
    inputs = {name: random.normal(0, 1, size).astype(np.float32) for name, size in sizes.items()}
    save(folder / "operators", operators(), inputs, random)
    eye = mx.nd.eye(3)
    sparse = {
        "arg:dense": eye,
        "arg:rows": eye.tostype("row_sparse"),
        "arg:csr": eye.tostype("csr"),
    }
    mx.nd.save(str(folder / "sparse.params"), sparse)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else FIXTURES)
