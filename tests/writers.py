"""Writing features and labels in each format, as the tools of that format do."""

import io
import json
import tarfile
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
from scipy import sparse
from scipy.io import savemat

from mlbench._utils.arrays import to_dense


def _rows(matrix):
    """Each row's non-zero columns, and their values as text."""
    stored = sparse.csr_matrix(matrix)
    for start, end in zip(stored.indptr[:-1], stored.indptr[1:], strict=True):
        values = [repr(value).removesuffix(".0") for value in stored.data[start:end].tolist()]
        yield list(zip(stored.indices[start:end].tolist(), values, strict=True))


def _joined(*matrices):
    return sparse.hstack([sparse.csr_matrix(each, dtype=float) for each in matrices], "csr")


def _dense_lines(matrix, separator=","):
    for row in _rows(matrix):
        cells = ["0"] * matrix.shape[1]
        for at, value in row:
            cells[at] = value
        yield separator.join(cells)


def _text(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def _meka_header(X, Y):
    labels = [f"@attribute y{at} {{0,1}}" for at in range(Y.shape[1])]
    features = [f"@attribute x{at} numeric" for at in range(X.shape[1])]
    return [f"@relation 'toy: -C {Y.shape[1]}'", *labels, *features, "@data"]


def dense_arff(X, Y):
    return _text([*_meka_header(X, Y), *_dense_lines(_joined(Y, X))])


def sparse_arff(X, Y):
    rows = (",".join(f"{at} {value}" for at, value in row) for row in _rows(_joined(Y, X)))
    return _text([*_meka_header(X, Y), *(f"{{{row}}}" for row in rows)])


def libsvm(X, Y, base=1, step=1):
    return _text(
        ",".join(str(at) for at, _ in labels)
        + " "
        + " ".join(f"{at + base}:{value}" for at, value in features[::step])
        for labels, features in zip(_rows(Y), _rows(X), strict=True)
    )


def extreme(X, Y):
    return _text([f"{X.shape[0]} {X.shape[1]} {Y.shape[1]}"]) + libsvm(X, Y, base=0)


def table(X, Y, separator=","):
    names = [*(f"x{at}" for at in range(X.shape[1])), *(f"y{at}" for at in range(Y.shape[1]))]
    return _text([separator.join(names), *_dense_lines(_joined(X, Y), separator)])


def frame_of(X, Y):
    features, labels = pd.DataFrame(to_dense(X)), pd.DataFrame(Y.astype(np.int8))
    return features.add_prefix("x").join(labels.add_prefix("y"))


def parquet(X, Y):
    return frame_of(X, Y).to_parquet()


def arrow(rows, new_writer=pa.ipc.new_stream):
    """An Arrow table as a stream or, by `new_file`, as a Feather file."""
    with new_writer(stream := io.BytesIO(), rows.schema) as writer:
        writer.write_table(rows, max_chunksize=1000)
    return stream.getvalue()


def _objects(X, Y):
    """Not by pandas, which rounds."""
    frame = frame_of(X, Y)
    rows = frame.itertuples(index=False, name=None)
    return (json.dumps(dict(zip(frame.columns, row, strict=True))) for row in rows)


def json_lines(X, Y):
    return _text(_objects(X, Y))


def json_array(X, Y):
    return _text(["[", ",\n".join(_objects(X, Y)), "]"])


def workbook_of(**sheets):
    """Each worksheet is a list of rows."""
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def workbook(X, Y):
    """Numbers keep 16 digits."""
    frame = frame_of(X, Y)
    return workbook_of(data=[list(frame.columns), *frame.itertuples(index=False, name=None)])


def fasttext(X, Y):
    """A row's words are its features that are not zero."""
    return _text(
        " ".join([*(f"__label__{at}" for at, _ in labels), *(f"w{at}" for at, _ in features)])
        for labels, features in zip(_rows(Y), _rows(X), strict=True)
    )


def matrix_file(matrix):
    stream = io.BytesIO()
    (sparse.save_npz if sparse.issparse(matrix) else np.save)(stream, matrix)
    return stream.getvalue()


def separate_arrays(X, Y):
    return {f"X.{'npz' if sparse.issparse(X) else 'npy'}": matrix_file(X), "Y.npy": matrix_file(Y)}


def separate_tables(X, Y):
    return {"X.csv": table(X, Y[:, :0]), "Y.csv": table(X[:, :0], Y)}


def npz_of(**arrays):
    np.savez_compressed(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def npz(X, Y):
    if not sparse.issparse(X):
        return npz_of(X=X, Y=Y)
    return npz_of(X_data=X.data, X_indices=X.indices, X_indptr=X.indptr, X_shape=X.shape, Y=Y)


def mat_of(**arrays):
    savemat(stream := io.BytesIO(), arrays)
    return stream.getvalue()


def mat(X, Y):
    return mat_of(data=X, target=2 * Y.T.astype(np.int8) - 1)


def mat4(X, Y):
    savemat(stream := io.BytesIO(), {"X": X, "Y": Y.astype(np.uint8)}, format="4")
    return stream.getvalue()


def mat73(X, Y, version="7.3"):
    with h5py.File(stream := io.BytesIO(), "w", userblock_size=512) as file:
        file["Y"] = Y.T.astype(np.uint8)
        if sparse.issparse(X):
            stored, group = X.tocsc(), file.create_group("X")
            group.attrs["MATLAB_sparse"] = np.uint64(X.shape[0])
            group["data"] = stored.data
            group["ir"], group["jc"] = stored.indices.astype("u8"), stored.indptr.astype("u8")
        else:
            file["X"] = X.T
    return f"MATLAB {version} MAT-file".encode().ljust(512) + stream.getvalue()[512:]


FORMATS = {
    "dense-arff": dense_arff,
    "sparse-arff": sparse_arff,
    "libsvm": libsvm,
    "unsorted-libsvm": lambda X, Y: libsvm(X, Y, step=-1),
    "extreme": extreme,
    "csv": table,
    "tsv": lambda X, Y: table(X, Y, "\t"),
    "jsonl": json_lines,
    "json": json_array,
    "parquet": parquet,
    "arrow": lambda X, Y: arrow(pa.table(frame_of(X, Y))),
    "feather": lambda X, Y: arrow(pa.table(frame_of(X, Y)), pa.ipc.new_file),
    "workbook": workbook,
    "npz": npz,
    "mat4": mat4,
    "mat": mat,
    "mat70": lambda X, Y: mat73(X, Y, "7.0"),
    "mat73": mat73,
}
FOLDERS = {"separate-arrays": separate_arrays, "separate-tables": separate_tables}
TABLES = ("csv", "tsv", "jsonl", "json", "parquet", "arrow", "feather", "workbook")


def labels_for(kind):
    return "prefix:y" if kind in TABLES else None


def vectors(values, dtype):
    records = np.empty((values.shape[0], values.shape[1] + 1), dtype)
    records[:, 1:] = to_dense(values)
    records.view(f"<u{records.itemsize}")[:, 0] = values.shape[1]
    return records.tobytes()


def lear_files(Y, split, name="toy", **descriptors):
    """Descriptors are named with their extension, as in `Gist_fvec`."""
    types = {"hvecs": "<u2", "hvec": "<u2", "hvecs32": "<u4", "fvec": "<f4"}
    files = {f"{name}_dictionary.txt": _text(f"word{at}" for at in range(Y.shape[1]))}
    for half, rows in (("train", slice(split)), ("test", slice(split, None))):
        files[f"{name}_{half}_list.txt"] = _text(f"{at % 3}/{at}" for at in range(len(Y))[rows])
        for key, values in {"annot_hvecs": Y, **descriptors}.items():
            part, extension = key.split("_")
            files[f"{name}_{half}_{part}.{extension}"] = vectors(values[rows], types[extension])
    return files


def tar_of(files, packing="bz2"):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode=f"w:{packing}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def zip_of(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def write(path, content):
    """Write a file from text or bytes, or a folder from a dictionary of them."""
    if isinstance(content, dict):
        for name, each in content.items():
            write(path / name, each)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
