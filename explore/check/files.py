"""Tensors as files in one folder: those that `eval` writes, and those that a device dumps."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from tosavec.operators.facts import is_unsigned
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.files import write_file
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.npy import read_tensor, scale_file, write_tensor
from tosavec.schemas.graph import SCALE_SUFFIX, Graph
from tosavec.schemas.jsonfile import read_record, to_json

INDEX_FILE = "tensors.json"
"""Names the file of each tensor that `eval` wrote, and so the only files that it may replace."""
_SUFFIXES = (".npy", ".bin")


def file_stems(graph: Graph) -> dict[str, str]:
    """For each tensor, its name as any file system takes it. Those that then clash are numbered."""
    tensors = [t for t in graph.main.tensors.values() if t.dtype is not DType.SHAPE]
    stems = {t: re.sub(r"[^\w.-]|^\.|^$", "_", t.name, flags=re.ASCII)[:200] for t in tensors}
    counts = Counter(stem.lower() for stem in stems.values())
    counts.update((stems[t] + SCALE_SUFFIX).lower() for t in tensors if t.dtype.is_block_scaled)
    return {
        tensor.name: stem if counts[stem.lower()] == 1 else f"{stem}~{index}"
        for index, (tensor, stem) in enumerate(stems.items())
    }


def write_tensors(
    graph: Graph, values: Mapping[str, Array], out: Path, keep: Iterable[Path]
) -> None:
    """An earlier result in `out` goes, but for the files in `keep`, which are being read."""
    stems, earlier = file_stems(graph), set[str]()
    if (out / INDEX_FILE).exists():
        earlier = {
            Path(file).name for file in read_record(out / INDEX_FILE, dict[str, str]).values()
        }
    in_use = {file.resolve() for path in keep for file in (path, scale_file(path))}
    files = {name: f"{stems[name]}.npy" for name in values}
    for name in files.keys() & graph.main.inputs:
        if (out / files[name]).resolve() in in_use:
            del files[name]
    index = files | {
        f"the scales of {name}": scale_file(Path(file)).name
        for name, file in files.items()
        if graph.main.tensors[name].dtype.is_block_scaled
    }
    for file in index.values():
        if (out / file).exists() and (file not in earlier or (out / file).resolve() in in_use):
            raise BadInput(f"{out / file} is in the way; `eval` replaces only its own results")
    with blaming(out):
        out.mkdir(parents=True, exist_ok=True)
        for file in earlier:
            if (out / file).resolve() not in in_use:
                (out / file).unlink(missing_ok=True)
        write_file(out / INDEX_FILE, to_json(index))
        for name, file in files.items():
            write_tensor(out / file, graph.main.tensors[name].dtype, values[name])


def find_dumps(graph: Graph, folder: Path) -> tuple[dict[str, Path], list[Path]]:
    """The file of each tensor that has one, and the files that belong to none."""
    if not folder.is_dir():
        raise BadInput(f"{folder}: {'not a' if folder.exists() else 'no such'} folder")
    stems = file_stems(graph)
    exact = {stem: name for name, stem in stems.items()} | {name: name for name in stems}
    loose: dict[str, list[str]] = {}
    for name in stems:
        loose.setdefault(_loosely(name), []).append(name)
    found, scales, strays = dict[str, Path](), set[Path](), []
    for path in sorted(folder.rglob("[!.]*")):
        if path.suffix.lower() not in _SUFFIXES or path in scales:
            continue
        stem = path.relative_to(folder).with_suffix("").as_posix()
        names = [exact[stem]] if stem in exact else loose.get(_loosely(stem), [])
        if len(names) > 1:
            spelled = " or ".join(f"{stems[name]}{path.suffix}" for name in names)
            raise BadInput(f"{path} could be {' or '.join(names)}: call it {spelled}")
        if not names:
            strays.append(path)
        elif found.setdefault(names[0], path) != path:
            raise BadInput(f"both {found[names[0]]} and {path} hold {names[0]}; keep one")
        elif graph.main.tensors[names[0]].dtype.is_block_scaled:
            scales.add(scale_file(path))  # which sorts after it
    return found, strays


def _loosely(name: str) -> str:
    """Dumpers differ in what they make of slashes and colons."""
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()


def read_dumps(graph: Graph, files: Mapping[str, Path]) -> dict[str, Array]:
    tensors = graph.main.tensors
    return {n: read_tensor(file, tensors[n], is_unsigned(graph, n)) for n, file in files.items()}
