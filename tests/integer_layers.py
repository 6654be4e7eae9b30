"""One integer layer, as a QDQ model for tdq, and as a model for each of the oracles."""

from typing import NamedTuple

import flatbuffers
import numpy as np
import onnx
import onnxruntime as ort
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import helper, numpy_helper
from tflite_models import made

import tdq


class Q(NamedTuple):
    """Integers and what they mean. An output has only a dtype, in an empty array."""

    array: np.ndarray
    scale: np.ndarray
    zero_point: np.ndarray
    axis: int = 0

    def moved(self, *order):
        return Q(
            np.ascontiguousarray(self.array.transpose(order)), *self[1:3], order.index(self.axis)
        )

    def unsigned(self):
        """The same reals. Without VNNI, ONNX Runtime saturates products of uint8 and int8."""
        if self.array.dtype != np.int8:
            return self
        array, zero_point = (np.uint8(np.int16(x) + 128) for x in (self.array, self.zero_point))
        return self._replace(array=array, zero_point=zero_point)


def quantized(array, scale, zero_point=0, axis=0):
    scale = np.asarray(scale, np.float32)
    return Q(array, scale, np.full(scale.shape, zero_point, array.dtype), axis)


def random_tensor(rng, shape, dtype=np.int8, scale=None):
    """Half the scales are round numbers, which make ties."""
    limits = np.iinfo(dtype)
    array = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    if scale is None:
        scale = rng.uniform(0.02, 0.1)
    if rng.random() < 0.5:
        scale = rng.choice([1, 1.5]) * 2.0 ** np.round(np.log2(scale))
    middle = (limits.min + limits.max + 1) // 2
    return quantized(array, scale, 0 if dtype == np.int16 else middle + rng.integers(-60, 60))


def random_parameters(rng, x, shape, axis=0):
    """A weight by channel, its bias, and an output that saturates now and then."""
    channels = shape[axis]
    scales = 2.0 ** -rng.integers(7, 10, channels) * rng.choice([1, rng.uniform(0.6, 1)])
    weight = quantized(rng.integers(-127, 128, shape, np.int8), scales, axis=axis)
    bias = quantized(rng.integers(-9000, 9000, channels, np.int32), x.scale * weight.scale)
    spread = x.scale * np.sqrt(np.prod(shape) / channels) * 0.5
    return weight, bias, random_tensor(rng, 0, x.array.dtype.type, spread)


def model_of(nodes, inputs, constants, outputs=("y",), opset=21):
    def described(name, x):
        kind = helper.np_dtype_to_tensor_dtype(x.dtype)
        return helper.make_tensor_value_info(name, kind, x.shape)

    graph = helper.make_graph(
        nodes,
        "layer",
        [described(*item) for item in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return onnx.shape_inference.infer_shapes(model)


def qdq_model(op, inputs, parameters, y, clamp=None, **attributes):
    """Returns the model and its inputs. A parameter that is no Q is a plain constant."""
    feed, constants, nodes, reads = {}, {"y_s": y.scale, "y_z": y.zero_point}, [], []
    for place, x in enumerate([*inputs, *parameters]):
        name = f"in{place}"
        if not isinstance(x, Q):
            constants |= {} if x is None else {name: x}
            reads.append("" if x is None else name)
            continue
        (feed if place < len(inputs) else constants)[name] = x.array
        constants |= {f"{name}_s": x.scale, f"{name}_z": x.zero_point}
        meaning = [name, f"{name}_s", f"{name}_z"]
        nodes.append(helper.make_node("DequantizeLinear", meaning, [f"{name}_f"], axis=x.axis))
        reads.append(f"{name}_f")
    if op:
        nodes.append(helper.make_node(op, reads, ["real"], "layer", **attributes))
    if clamp:
        constants |= {"low": np.float32(clamp[0]), "high": np.float32(clamp[1])}
        nodes.append(helper.make_node("Clip", [nodes[-1].output[0], "low", "high"], ["clipped"]))
    nodes.append(helper.make_node("QuantizeLinear", [nodes[-1].output[0], "y_s", "y_z"], ["y"]))
    return model_of(nodes, feed, constants), feed


def dump_layer(folder, arithmetic, *layer, **attributes):
    model, feed = qdq_model(*layer, **attributes)
    onnx.save(model, folder / "layer.onnx")
    return tdq.dump(
        folder / "layer.onnx", folder / "layer", feed, arithmetic=arithmetic, overwrite=True
    )


def run_onnx(model, feed):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options).run(None, feed)[0]


def run_qlinear(op, values, **attributes):
    """One of ONNX Runtime's integer ops. A Q stands for its three values."""
    if isinstance(values[0], Q) and values[0].array.dtype == np.uint8:
        values = [x.unsigned() if isinstance(x, Q) else x for x in values]
    flat = [part for x in values for part in (x[:3] if isinstance(x, Q) else [x])]
    named = {f"v{place}": x for place, x in enumerate(flat)}
    domain = "" if op in ("QLinearConv", "QLinearMatMul") else "com.microsoft"
    node = helper.make_node(op, list(named), ["y"], domain=domain, **attributes)
    return run_onnx(model_of([node], {}, named), {})


def run_litert(op, inputs, parameters, y, options=None, **fields):
    """One op in LiteRT's reference kernels."""
    tensors, buffers = [], [schema.BufferT()]
    for place, x in enumerate([*inputs, *parameters, y]):
        array = x.array if isinstance(x, Q) else x
        tensor = made(schema.TensorT, shape=list(array.shape))
        tensor.type = getattr(schema.TensorType, array.dtype.name.upper())
        if isinstance(x, Q):
            tensor.quantization = made(
                schema.QuantizationParametersT,
                scale=x.scale.ravel().tolist(),
                zeroPoint=x.zero_point.ravel().tolist(),
                quantizedDimension=x.axis,
            )
        if len(inputs) <= place < len(inputs) + len(parameters):
            tensor.buffer = len(buffers)
            buffers.append(made(schema.BufferT, data=np.frombuffer(array.tobytes(), np.uint8)))
        tensors.append(tensor)
    last, code = len(tensors) - 1, getattr(schema.BuiltinOperator, op)
    operator = made(schema.OperatorT, inputs=list(range(last)), outputs=[last])
    if options:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
        operator.builtinOptions = made(getattr(schema, f"{options}T"), **fields)
    ends = {"inputs": list(range(len(inputs))), "outputs": [last]}
    model = made(
        schema.ModelT,
        version=3,
        operatorCodes=[made(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[made(schema.SubGraphT, tensors=tensors, operators=[operator], **ends)],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    for place, x in enumerate(inputs):
        interpreter.set_tensor(place, x.array if isinstance(x, Q) else x)
    interpreter.invoke()
    return interpreter.get_tensor(last)


def nhwc(x):
    return x.moved(0, 2, 3, 1)


def litert_conv(x, weight, bias, y, strides, dilations, pads, group, activation="NONE"):
    """LiteRT has no explicit padding, so it is added first, as the converter does."""
    widths = [(0, 0), (0, 0), *zip(pads[:2], pads[2:], strict=True)]
    x = nhwc(x._replace(array=np.pad(x.array, widths, constant_values=x.zero_point)))
    if x.array.dtype == np.int16:
        bias = bias._replace(array=bias.array.astype(np.int64))
    fields = {
        "padding": schema.Padding.VALID,
        "fusedActivationFunction": getattr(schema.ActivationFunctionType, activation),
        **dict(zip(("strideH", "strideW"), strides, strict=True)),
        **dict(zip(("dilationHFactor", "dilationWFactor"), dilations, strict=True)),
    }
    if group > 1 and weight.array.shape[1] == 1:
        op, options, weight = (
            "DEPTHWISE_CONV_2D",
            "DepthwiseConv2DOptions",
            weight.moved(1, 2, 3, 0),
        )
        fields["depthMultiplier"] = len(bias.array) // group
    else:
        op, options, weight = "CONV_2D", "Conv2DOptions", nhwc(weight)
    return run_litert(op, [x], [weight, bias], y, options, **fields).transpose(0, 3, 1, 2)


def random_conv(rng, dtype):
    group = int(rng.choice([1, 1, 2, 3]))
    depth, kernel = int(rng.choice([1, 2, 5])), rng.integers(1, 4, 2)
    x = random_tensor(rng, (rng.integers(1, 3), group * depth, *rng.integers(7, 15, 2)), dtype)
    parameters = random_parameters(rng, x, (group * rng.integers(1, 5), depth, *kernel))
    window = {
        "strides": rng.integers(1, 3, 2).tolist(),
        "dilations": rng.integers(1, 3, 2).tolist(),
        "pads": rng.integers(0, 3, 4).tolist(),
        "group": group,
    }
    return x, *parameters, window
