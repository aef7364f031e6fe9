"""`fit.nc`: a netCDF file of tables and plain settings, never code.

The group `deltarule` has the format's version and the settings (as JSON) among its attributes, and a group for each
table. A table's columns are the variables `column_0`, `column_1`, ...; text is stored as codes into `labels_N`.
A sampler's draws are in the groups `posterior` and `sample_stats`, as ArviZ expects.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import pandas as pd

from deltarule.core.errors import InputError
from deltarule.files.netcdf import writing_netcdf

FORMAT_VERSION = 2
_GROUP = "deltarule"
_AXES = ("chain", "draw", "subject")
_ROWS_IN_A_CHUNK = 1 << 16


Draws = Mapping[str, Mapping[str, np.ndarray]]


def write_archive(path: Path, tables: Mapping[str, pd.DataFrame], records: Mapping[str, Any], draws: Draws) -> None:
    with writing_netcdf(path) as target, h5netcdf.File(target, "w") as file:
        own = file.create_group(_GROUP)
        own.attrs.update(format_version=FORMAT_VERSION, settings=json.dumps(records))
        for name, table in tables.items():
            _write_table(own.create_group(name), table)
        for name, variables in draws.items():
            _write_draws(file.create_group(name), variables, tables["subjects"].index)


def read_archive(path: Path) -> tuple[dict[str, pd.DataFrame], dict[str, Any], Draws]:
    """The tables, the records and the draws, in today's form whichever version saved them."""
    with h5netcdf.File(path, "r", decode_vlen_strings=True) as file:
        own = file[_GROUP]
        if own.attrs["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a later version of deltarule. Upgrade to open it.")
        tables = {name: _read_table(group) for name, group in own.groups.items()}
        draws = {name: _read_draws(group) for name, group in file.groups.items() if name != _GROUP}
        return tables, _migrate(json.loads(own.attrs["settings"]), tables), draws


def _migrate(records: dict[str, Any], tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    """Supply what earlier versions did not save. A change that they could not read also raises `FORMAT_VERSION`."""
    records.setdefault("inputs", [])
    records["reading"].setdefault("encodings", {})
    records["settings"] = {"conditions": {}, "summary": "", "meanings": {}} | records["settings"]
    group = tables["group"]  # format 1 allowed for no terms unasked, so every coefficient was tested
    is_effect = ~group["term"].astype(str).str.fullmatch(r"median|sd|sd_within|Intercept|correlation\[.*")
    records["settings"].setdefault("tested", group.loc[is_effect, ["parameter", "term"]].to_numpy().tolist())
    return records


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError):
        raise InputError(f"{path} is damaged, or is not a fit that deltarule saved.") from None


def _write_draws(group: h5netcdf.Group, variables: Mapping[str, np.ndarray], subjects: pd.Index) -> None:
    shape = max(variables.values(), key=np.ndim).shape
    for axis, size in zip(_AXES, shape, strict=False):
        group.dimensions[axis] = size
        labels = subjects.to_numpy(object) if axis == "subject" else np.arange(size)
        group.create_variable(axis, (axis,), h5py.string_dtype() if axis == "subject" else None, data=labels)
    for name, values in variables.items():
        stored = values.astype(np.int8) if values.dtype == bool else values
        variable = group.create_variable(name.replace("/", "|"), _AXES[: values.ndim], data=stored, fletcher32=True)
        variable.attrs["long_name"] = name
        if values.dtype == bool:
            variable.attrs["dtype"] = "bool"  # as xarray does


def _read_draws(group: h5netcdf.Group) -> dict[str, np.ndarray]:
    variables = [variable for name, variable in group.variables.items() if name not in _AXES]
    return {one.attrs["long_name"]: one[...].astype(one.attrs.get("dtype", one.dtype), copy=False) for one in variables}


def _write_table(group: h5netcdf.Group, table: pd.DataFrame) -> None:
    index = table.index.name
    table = table.reset_index() if index else table
    layout = {"index": index, "columns": list(table.columns), "types": [str(kind) for kind in table.dtypes]}
    group.attrs["layout"] = json.dumps(layout)
    group.dimensions["row"] = len(table)
    for number, (_, column) in enumerate(table.items()):
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(np.int8 if column.dtype == bool else None)
        else:
            text = column.astype("category").cat
            values, labels = text.codes.to_numpy(), text.categories.to_numpy(object)
            group.dimensions[f"label_{number}"] = len(labels)
            group.create_variable(f"labels_{number}", (f"label_{number}",), h5py.string_dtype(), data=labels)
        # The checksum makes a damaged file an error and not a wrong number.
        chunks = (min(max(len(table), 1), _ROWS_IN_A_CHUNK),)
        group.create_variable(f"column_{number}", ("row",), data=values, chunks=chunks, fletcher32=True)


def _read_table(group: h5netcdf.Group) -> pd.DataFrame:
    layout, columns = json.loads(group.attrs["layout"]), {}
    for number, (name, kind) in enumerate(zip(layout["columns"], layout["types"], strict=True)):
        values = group[f"column_{number}"][...]
        if f"labels_{number}" in group.variables:
            values = pd.Categorical.from_codes(values, pd.Index(group[f"labels_{number}"][...], dtype=str))
        columns[name] = pd.Series(values, copy=False).astype(kind)
    table = pd.DataFrame(columns, copy=False)
    return table.set_index(layout["index"]) if layout["index"] else table
