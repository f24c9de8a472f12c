"""Writers of workbooks with several sheets, texts of several lines, and pyxclib's files."""

from scipy import sparse

from tests.writers import frame_of, workbook_of


def sparse_text(matrix):
    """A header of two counts, and a line of index:value pairs for each row."""
    matrix = sparse.csr_matrix(matrix, dtype=float)
    lines = [f"{matrix.shape[0]} {matrix.shape[1]}"]
    for start, end in zip(matrix.indptr, matrix.indptr[1:], strict=False):
        pairs = zip(matrix.indices[start:end], matrix.data[start:end].tolist(), strict=True)
        lines.append(" ".join(f"{index}:{value}" for index, value in pairs))
    return "".join(f"{line}\n" for line in lines)


def pyxclib(X, Y):
    return {"trn_X_Xf.txt": sparse_text(X), "trn_X_Y.txt": sparse_text(Y)}


def two_sheets(X, Y):
    """Of 20 features and labels, beside a column of formulas that were never calculated."""
    frame = frame_of(X[:, :20], Y[:, :20]).assign(formula="=A2*2")
    header, rows = list(frame.columns), list(frame.itertuples(index=False, name=None))
    half = len(rows) // 2
    return workbook_of(a=[header, *rows[:half]], b=[header, *rows[half:]])


def emails(X, Y):
    """Of 20 labels, beside a text of several lines, which is examined for stray quotes."""
    frame = frame_of(X[:, :1], Y[:, :20])
    frame["body"] = [f"Hello,\n\norder {at} is late, again.\nThanks,\nBob" for at in frame.index]
    return frame.to_csv(index=False)


WRITERS = {
    "pyxclib": (pyxclib, {}),
    "two-sheets": (two_sheets, {"labels": "prefix:y", "sheet": ("a", "b"), "drop": ("formula",)}),
    "emails": (emails, {"labels": "prefix:y", "text": ("body",)}),
}
