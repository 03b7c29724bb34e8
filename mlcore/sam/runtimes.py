"""Running ONNX graphs on the CPU."""

from collections.abc import Callable
from pathlib import Path

from numpy.typing import NDArray


def openvino(graph: Path) -> Callable[..., tuple[NDArray, ...]]:
    """The graph as a function, for large networks: OpenVINO uses bfloat16 on processors that have it."""
    import openvino

    compiled = openvino.Core().compile_model(graph, "CPU", {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False})
    return lambda *inputs: compiled.create_infer_request().infer(inputs, share_inputs=True).to_tuple()
