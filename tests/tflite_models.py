"""A small quantized TFLite model, built from the schema."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

WEIGHT = np.int8([[1, 2, -3], [4, -5, 6]])


def made(kind, **fields):
    value = kind()
    vars(value).update(fields)
    return value


def tflite_model(last="ABS", graphs=1):
    """int8 input, FULLY_CONNECTED with scales per channel, DEQUANTIZE, ABS."""

    def tensor(name, shape, scale=None, zero_point=None, buffer=0):
        meaning = scale and made(schema.QuantizationParametersT, scale=scale, zeroPoint=zero_point)
        kind = schema.TensorType.INT8 if scale else schema.TensorType.FLOAT32
        return made(
            schema.TensorT, name=name, shape=shape, type=kind, quantization=meaning, buffer=buffer
        )

    tensors = [
        tensor("input", [1, 3], [0.5], [1]),
        tensor("weight", [2, 3], [1.0, 2.0], [0, 0], buffer=1),
        tensor("dense", [1, 2], [0.5], [-3]),
        tensor("real", [1, 2]),
        tensor("real", [1, 2]),
    ]
    edges = [([0, 1, -1], [2]), ([2], [3]), ([3], [4])]
    ops = [
        made(schema.OperatorT, opcodeIndex=i, inputs=reads, outputs=writes)
        for i, (reads, writes) in enumerate(edges)
    ]
    ops[0].builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
    ops[0].builtinOptions = schema.FullyConnectedOptionsT()
    codes = [
        getattr(schema.BuiltinOperator, name) for name in ("FULLY_CONNECTED", "DEQUANTIZE", last)
    ]
    model = made(
        schema.ModelT,
        version=3,
        operatorCodes=[
            made(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code)
            for code in codes
        ],
        subgraphs=[made(schema.SubGraphT, tensors=tensors, operators=ops, inputs=[0], outputs=[4])]
        * graphs,
        buffers=[schema.BufferT(), made(schema.BufferT, data=WEIGHT.view(np.uint8).ravel())],
    )
    return packed(model)


def float16_model():
    """DEQUANTIZE of a float16 weight, and FULLY_CONNECTED."""
    model = schema.ModelT.InitFromPackedBuf(tflite_model())
    graph = model.subgraphs[0]
    for tensor in graph.tensors:
        tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
    graph.tensors[1].type, graph.tensors[3].shape = schema.TensorType.FLOAT16, [2, 3]
    model.buffers[1].data = WEIGHT.astype(np.float16).view(np.uint8).ravel()
    dense, widen, _ = graph.operators
    widen.inputs, dense.inputs = [1], [0, 3, -1]
    graph.operators, graph.outputs = [widen, dense], [2]
    return packed(model)


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
