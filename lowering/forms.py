"""A test's graph as the bytes of a file in another form."""

from importlib.util import find_spec

from tosavec.schemas.errors import BadInput, Unsupported, install_hint
from tosavec.schemas.suite.testcase import Test

FORMS = ("mlir", "onnx")


def check_form(form: str) -> None:
    if form == "onnx" and not find_spec("onnx"):
        raise BadInput(f"the ONNX form needs onnx; {install_hint('onnxruntime')}")


def lowered(test: Test, form: str) -> bytes:
    """Raises Unsupported if the form cannot express the graph."""
    if form == "mlir":
        from tosavec.lowering.mlir import to_mlir

        return to_mlir(test).encode()
    if test.invocations > 1:
        raise Unsupported("an ONNX model keeps no variables between invocations")
    from tosavec.lowering.onnx import to_onnx

    return to_onnx(test)
