"""BERT's layers as an ONNX graph with 8-bit weights, made from the original weights at each start."""

from typing import Any

import numpy
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from forgeworks.knowledge.search.embedder.weights import Floats, Weights

FUSED = "com.microsoft"
# Seven bits in fact: without VNNI, a processor adds pairs of products in 16 bits, which eight would overflow.
LARGEST_WEIGHT = 63


class Network:
    def __init__(self, config: dict[str, Any], weights: Weights) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(_Graph(config, weights).serialised(), options)

    def run(self, tokens: Floats) -> Floats:
        """From a row for each token alone to a row for each in its context."""
        states: Floats = self._session.run(None, {"tokens": tokens[None]})[0][0]
        return states


class _Graph:
    def __init__(self, config: dict[str, Any], weights: Weights) -> None:
        self._config = config
        self._weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def serialised(self) -> bytes:
        states = self._normalised("tokens", "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layer.{number}")
        shape: list[int | str] = [1, "length", self._config["hidden_size"]]
        given, made = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("tokens", states)
        )
        graph = helper.make_graph(self._nodes, "encoder", given, made, self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())

    def _layer(self, states: str, name: str) -> str:
        parts = [self._dense(states, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = self._node(
            "MultiHeadAttention", *parts, domain=FUSED, num_heads=self._config["num_attention_heads"]
        )
        states = self._added_to(states, attended, f"{name}.attention.output")
        widened = self._node("Gelu", self._dense(states, f"{name}.intermediate.dense"), domain=FUSED)
        return self._added_to(states, widened, f"{name}.output")

    def _added_to(self, states: str, change: str, name: str) -> str:
        return self._normalised(self._node("Add", states, self._dense(change, f"{name}.dense")), name)

    def _normalised(self, states: str, name: str) -> str:
        learnt = [self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias")]
        return self._node("LayerNormalization", states, *learnt, epsilon=self._config["layer_norm_eps"])

    def _dense(self, states: str, name: str) -> str:
        matrix, bias = self._weights[f"{name}.weight"].T, self._weights[f"{name}.bias"]
        scale = numpy.abs(matrix).max(axis=0).clip(1e-12) / LARGEST_WEIGHT
        rounded = numpy.rint(matrix / scale).astype(numpy.int8)
        return self._node("DynamicQuantizeMatMul", states, rounded, scale, "", bias, domain=FUSED)

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name
