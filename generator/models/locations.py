"""An operator's source location in a few words, from what converters write."""

import re

import msgspec
from msgspec import Struct

_FRAME = re.compile(r'File "(.*)", line (\d+)')
_FRAMEWORK = re.compile(r"[/\\](torch|executorch|torchao)[/\\]")


class _Aten(Struct):
    node_name: str = ""


class _Torch(Struct):
    stack_trace: list[str] | str = []


class _ExecuTorch(Struct):
    aten_info: _Aten
    torch_info: _Torch = msgspec.field(default_factory=_Torch)


def source_of(location: str) -> str:
    """MLIR writes loc(...). ExecuTorch writes JSON, with its node and the stack that made it."""
    try:
        event = msgspec.json.decode(location, type=_ExecuTorch)
    except msgspec.DecodeError:
        match = re.fullmatch(r"loc\((.*)\)", location, re.DOTALL)
        text = (match[1] if match else location).replace('"', "")
        return "" if text == "unknown" else text
    frames = _FRAME.findall("".join(event.torch_info.stack_trace).replace("File", "\nFile"))
    own = [f"{file}:{line}" for file, line in frames if not _FRAMEWORK.search(file)]
    return own[-1] if own else event.aten_info.node_name
