"""Saved models: safetensors files with an architecture and a checksum in their metadata."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable
from typing import Any, TypeVar

import safetensors.numpy

from ..models.module import Module
from ..models.tables import Array
from .files import write_whole

FORMAT, VERSION = "scalar-autograd", 1

Model = TypeVar("Model", bound=Module)
Architecture = dict[str, Any]  # as JSON holds it
Shapes = dict[str, tuple[object, ...]]  # for each tensor its type, and then its shape


def write(model: Module, described: Architecture, path: str | os.PathLike[str]) -> None:
    architecture, tensors = json.dumps(described), model.state_dict()
    metadata = {"format": FORMAT, "format_version": str(VERSION), "architecture": architecture}
    metadata["sha256"] = _checksum(architecture, tensors)
    write_whole(path, safetensors.numpy.save(tensors, metadata))


def read(
    path: str | os.PathLike[str],
    shapes_for: Callable[[Architecture], Shapes],
    build: Callable[[Architecture], Model],
) -> Model:
    """The model in a file. Its sizes are checked against its tensors before anything is built."""
    with open(path, "rb"):  # a missing file or a folder gets Python's usual error
        pass
    try:
        with safetensors.safe_open(os.fspath(path), framework="np") as file:
            metadata = file.metadata() or {}
            _check_format(metadata)
            architecture = json.loads(metadata["architecture"])
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            found = {name: (s.get_dtype(), *s.get_shape()) for name, s in slices.items()}
            if found != (expected := shapes_for(architecture)):
                name = min(n for n in {*found, *expected} if found.get(n) != expected.get(n))
                raise ValueError(
                    f"its architecture needs tensor {name} to be {expected.get(name, 'absent')}, "
                    f"but it is {found.get(name, 'missing')}"
                )
            model, tensors = build(architecture), {name: file.get_tensor(name) for name in found}
            # Release 0.1.0 wrote no checksum.
            if metadata.get("sha256") not in (None, _checksum(metadata["architecture"], tensors)):
                raise ValueError("it is damaged: its contents do not match its checksum")
            model.load_state_dict(tensors)
            return model
    except safetensors.SafetensorError as error:
        cause = f"it is truncated, or not a safetensors file ({error})"
    except (LookupError, TypeError, RecursionError, json.JSONDecodeError) as error:
        cause = f"its architecture is damaged ({error!r})"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"cannot load {os.fspath(path)}: {cause}")


def _checksum(architecture: str, tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256(architecture.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].astype("<f8").tobytes())
    return digest.hexdigest()


def _check_format(metadata: dict[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise ValueError(
            "autograd did not save it, so it has no architecture. For PyTorch's weights, build "
            "the MLP and call load_state_dict(safetensors.numpy.load_file(path))"
        )
    if (version := metadata.get("format_version", "")) != str(VERSION):
        newer = version.isdecimal() and int(version) > VERSION
        advice = "is newer than this autograd reads; upgrade" if newer else "is not a known one"
        raise ValueError(f"its format version, {version!r}, {advice}")
