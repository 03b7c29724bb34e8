"""ONNX graphs as functions on the CPU. Each runtime is imported only by the process that uses it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from numpy.typing import NDArray

Function = Callable[..., Sequence[NDArray]]


def openvino(graph: Path) -> Function:
    """For large graphs: it computes in bfloat16 on processors that have it."""
    import joblib
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        # Like ONNX Runtime, it knows nothing of a container's quota.
        "INFERENCE_NUM_THREADS": joblib.cpu_count(only_physical_cores=True),
        "ENABLE_CPU_PINNING": False,
        # Its fused bfloat16 attention is wrong for windows of four queries, which puts embeddings 16% out.
        "SNIPPETS_MODE": "DISABLE",
    }
    compiled = openvino.Core().compile_model(graph, "CPU", settings)
    return lambda *inputs: compiled.create_infer_request().infer(inputs, share_inputs=True).to_tuple()


def onnx_runtime(graph: bytes) -> Function:
    """For small graphs that many threads call at once. It takes inputs by name, and ignores those it has no use for."""
    import joblib
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(4, joblib.cpu_count())
    # Between calls, a spinning thread would take a core from the database and the workers.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # The fused bias and GELU is three times slower than the two apart.
    session = onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=["BiasGeluFusion"]
    )
    names = [each.name for each in session.get_inputs()]
    return lambda **inputs: session.run(None, {name: inputs[name] for name in names})
