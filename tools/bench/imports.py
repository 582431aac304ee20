#!/usr/bin/env python3
"""Write a set in each input format, and time `annfile build` on the binary ones against .npy.

    imports.py minilm-384

The files stay in $ANNFILE_DATA/indexes/SET/imports, for `cargo bench --bench read`. The text files hold the
first 30,000 rows. Tables also have a text id, a title, a year and tags, except in plain.parquet.
"""
import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from command import annfile
from datasets import DATA
from pyarrow import feather, parquet
from safetensors.numpy import save_file

TEXT_ROWS = 30_000


def table_of(base: np.ndarray) -> pa.Table:
    numbers = np.random.default_rng(0).permutation(len(base)).tolist()
    return pa.table({
        "id": [f"document-{number}" for number in numbers],
        "vector": pa.FixedSizeListArray.from_arrays(base.ravel(), base.shape[1]),
        "title": [f"The {number * 7919 % len(base)}th title of many" for number in numbers],
        "year": [1990 + number % 35 for number in numbers],
        "tags": [[f"tag{number % 7}", f"tag{number % 1000}"] for number in numbers],
    })


def write_hdf5(path: Path, base: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        file["train"] = base


def binary_writers(base: np.ndarray) -> dict[str, Callable[[Path], object]]:
    table = table_of(base)
    return {
        "plain.npy": lambda path: np.save(path, base),
        "deflated.npz": lambda path: np.savez_compressed(path, base),
        "plain.safetensors": lambda path: save_file({"embeddings": base}, path),
        "plain.hdf5": lambda path: write_hdf5(path, base),
        "plain.parquet": lambda path: parquet.write_table(table.select(["vector"]), path),
        "snappy.parquet": lambda path: parquet.write_table(table, path, compression="snappy"),
        "zstd.parquet": lambda path: parquet.write_table(table, path, compression="zstd"),
        "gzip.parquet": lambda path: parquet.write_table(table, path, compression="gzip"),
        "lz4.arrow": lambda path: feather.write_feather(table, path),
    }


def text_writers(base: np.ndarray) -> dict[str, Callable[[Path], object]]:
    table = table_of(base).drop_columns(["tags"])
    fields = table.drop_columns(["vector"]).to_pandas()
    dimensions = pd.DataFrame(base).add_prefix("d")
    return {
        "columns.csv": lambda path: fields.join(dimensions).to_csv(path, index=False),
        "lists.csv": lambda path: fields.assign(vector=base.tolist()).to_csv(path, index=False),
        "rows.jsonl": lambda path: path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist())),
        "glove.txt": lambda path: fields[["id"]].join(dimensions).to_csv(path, sep=" ", index=False, header=False),
    }


def build_seconds(path: Path, metric: str) -> float:
    start = time.perf_counter()
    annfile("build", path, "--metric", metric, "-o", path.with_name("index.ann"), "--force")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set")
    parser.add_argument("--rounds", type=int, default=3, help="the medians of so many are printed; 0 only writes")
    args = parser.parse_args()
    base, folder = np.load(DATA / args.set / "base.npy"), DATA / "indexes" / args.set / "imports"
    folder.mkdir(parents=True, exist_ok=True)
    binary = binary_writers(base)
    for name, write in (binary | text_writers(base[:TEXT_ROWS])).items():
        if not (folder / name).exists():
            write(folder / name)
    metric = json.loads((DATA / args.set / "meta.json").read_text())["metric"]
    if rounds := [[build_seconds(folder / name, metric) for name in binary] for _ in range(args.rounds)]:
        medians = np.median(rounds, axis=0)
        for name, seconds in zip(binary, medians):
            print(f"{name:20}{seconds:7.1f} s{seconds / medians[0] - 1:+7.0%}")


if __name__ == "__main__":
    main()
