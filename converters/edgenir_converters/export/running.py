"""Runs an exported file as its user will: on the bare runtime, with the default settings."""

import numpy as np

from edgenir.silence import native_stderr_silenced
from edgenir_devices.signals import Floats


def run_exported(graph_format: str, content: bytes, scans: Floats) -> dict[str, Floats]:
    """Each output, with a row for each scan."""
    rows = scans.astype(np.float32)[:, None]
    with native_stderr_silenced():
        if graph_format == "onnx":
            from edgenir.engines.onnx import onnxruntime

            session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
            names = [output.name for output in session.get_outputs()]
            answers = [
                dict(zip(names, session.run(names, {"spectrum": row}), strict=True)) for row in rows
            ]
        else:
            from ai_edge_litert.interpreter import Interpreter

            runner = Interpreter(model_content=content).get_signature_runner()
            answers = [runner(spectrum=row) for row in rows]
    return {name: np.vstack([answer[name] for answer in answers]) for name in answers[0]}
