"""Weight matrices, as pyndl keeps them: in xarray, and in netCDF files."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import xarray as xr

from deltarule.core.advice import advise
from deltarule.core.errors import InputError, join_words
from deltarule.files.csv import INPUTS
from deltarule.files.inputs import list_inputs, note_input, recording_inputs
from deltarule.files.netcdf import writing_netcdf
from deltarule.files.saving import as_path, save_files

AXES = ("outcomes", "cues")
_VALUES_AT_A_TIME = 1_000_000


@recording_inputs()
def load(path: str | os.PathLike[str]) -> xr.DataArray:
    """The weights in a file that deltarule or pyndl wrote.

    Args:
        path: A netCDF file.

    Returns:
        The matrix, in memory.

    Example:
        >>> dr.ndl.save(dr.ndl.train([("a_b", "x")]), "weights.nc")
        >>> dr.ndl.load("weights.nc").shape
        (1, 2)
    """
    with opening_matrix(path) as weights:
        check_size(weights.shape, list(map(str, weights.dims)))
        weights.encoding[INPUTS] = list_inputs()
        return weights.load()


def save(weights: xr.DataArray, path: str | os.PathLike[str], force: bool = False) -> None:
    """Write a netCDF file that pyndl can go on from.

    Args:
        weights: Weights or activations.
        path: The file to write. It may not be one that they came from.
        force: Replace the file if it exists.

    Example:
        >>> dr.ndl.save(dr.ndl.train([("a_b", "x")]), "weights.nc")
    """
    if not isinstance(weights, xr.DataArray):
        raise InputError(f"dr.ndl.save takes weights or activations and then a path, and got {weights!r:.60} first.")

    def write(draft: Path) -> None:
        with writing_netcdf(draft) as file:
            weights.to_netcdf(file, engine="h5netcdf")  # type: ignore[call-overload]  # it takes open files too

    save_files({as_path(path): write}, force, _find_inputs(weights))


def _find_inputs(matrix: xr.DataArray) -> list[Path]:
    """They are kept in the `encoding`, which is never written to a file."""
    inputs = list(matrix.encoding.get(INPUTS, ()))
    if "source" in matrix.encoding:  # xarray's own note of a file that it opened
        inputs.append(Path(matrix.encoding["source"]))
    return inputs


@contextmanager
def opening_matrix(source: Any, axes: Sequence[str] | None = None) -> Iterator[xr.DataArray]:
    """A named matrix with these axes in this order. A file's numbers stay on disk until they are used."""
    if not isinstance(source, xr.DataArray | str | os.PathLike):
        raise InputError(f"Expected an xarray DataArray, or its netCDF file; got {source!r:.60}.")
    if isinstance(source, xr.DataArray):
        note_input(*_find_inputs(source))
        yield _check_axes(source, axes, "The matrix")
        return
    source = as_path(source, "read")
    note_input(source)
    if not source.is_file():
        raise InputError(f"{source}: there is no such file.")
    try:
        matrix = xr.open_dataarray(source, engine="h5netcdf", cache=False)
    except (OSError, ValueError):
        raise InputError(f"{source} is not a netCDF-4 file that holds one matrix, or it is damaged.") from None
    with matrix:
        yield _check_axes(matrix, axes, str(source))


def _check_axes(matrix: xr.DataArray, axes: Sequence[str] | None, name: str) -> xr.DataArray:
    if axes is None:
        return matrix
    if set(matrix.dims) != set(axes) or matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} has the axes {join_words(matrix.dims)}; expected numbers by {join_words(axes)}.")
    for axis in (axis for axis in axes if axis in AXES):
        if axis not in matrix.coords or len(set(list_names(matrix, axis))) < matrix.sizes[axis]:
            raise InputError(f"{name} must name each of its {axis}, and each only once.")
    return matrix if matrix.dims == tuple(axes) else matrix.transpose(*axes)


def list_names(matrix: xr.DataArray | None, axis: str) -> list[str]:
    return [] if matrix is None else list(map(str, matrix[axis].to_numpy().tolist()))


def read_row_blocks(matrix: xr.DataArray, most_rows: int = _VALUES_AT_A_TIME) -> Iterator[tuple[slice, np.ndarray]]:
    """A few rows at a time, checked."""
    step = max(min(_VALUES_AT_A_TIME // max(matrix.shape[1], 1), most_rows), 1)
    for first in range(0, matrix.shape[0], step):
        rows = slice(first, min(first + step, matrix.shape[0]))
        if not np.isfinite(block := matrix.variable[rows].to_numpy()).all():
            name = matrix[matrix.dims[0]][first + np.isfinite(block).all(axis=1).argmin()].item()
            raise InputError(f'The row "{name}" of the matrix has values that are missing or infinite.')
        yield rows, block


def allocate_matrix(shape: tuple[int, int], axes: Sequence[str], start: xr.DataArray | None = None) -> np.ndarray:
    """Zeros, with `start` in the top left corner."""
    check_size(shape, axes)
    try:
        matrix = np.zeros(shape)
    except MemoryError:
        raise _explain_size(shape, axes, 1, "less than that") from None
    if start is not None:
        for rows, block in read_row_blocks(start):
            matrix[rows, : block.shape[1]] = block
    return matrix


def label_matrix(
    matrix: np.ndarray, names: Mapping[str, Any], settings: Mapping[str, object], start: xr.DataArray | None = None
) -> xr.DataArray:
    """pyndl adds each further training to the attributes as text, so all of them are text."""
    attributes = {name: str(value) for name, value in settings.items()}
    if start is not None and start.attrs:
        keys = dict.fromkeys([*start.attrs, *attributes])
        attributes = {key: f"{start.attrs.get(key, '')} | {attributes.get(key, '')}" for key in keys}
    coords = {axis: np.array(list(own), object) if axis in AXES else own for axis, own in names.items()}
    result = xr.DataArray(matrix, coords, list(names), attrs=attributes)
    result.encoding[INPUTS] = list_inputs()
    return result


def check_size(shape: Sequence[int], axes: Sequence[str], copies: int = 1) -> None:
    """Refuse a matrix that would not fit in memory. Most systems would grant it, and end the process later."""
    if 8 * copies * np.prod(shape, dtype=float) > (free := measure_free_memory()):
        raise _explain_size(shape, axes, copies, _format_size(free))


def measure_free_memory() -> float:
    memory = psutil.virtual_memory()
    # macOS fills what is free, and makes room by compressing it, so there only the whole is a limit.
    limits: list[float] = [memory.total if sys.platform == "darwin" else memory.available]
    with suppress(OSError, ValueError):  # a container's or a cluster job's own limit
        group = Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip()
        limits.append(int(Path("/sys/fs/cgroup", group, "memory.max").read_text()))
    return min(limits)


def _explain_size(shape: Sequence[int], axes: Sequence[str], copies: int, free: str) -> InputError:
    sides = " by ".join(f"{size:,} {axis}" for size, axis in zip(shape, axes, strict=True))
    needed = _format_size(8 * copies * np.prod(shape, dtype=float))
    return InputError(
        f"A matrix of {sides} needs {needed} of memory, and {free} is free. Use fewer: drop rare words, use shorter "
        f"n-grams, or name the outcomes to keep with {advise('--keep', 'outcomes=')}."
    )


def _format_size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
