import subprocess
import sys

import pytest

import mlbench
from mlbench._utils.files.writing import safe_file_name, write_atomically


def test_every_public_name_resolves():
    assert [getattr(mlbench, name).__name__ for name in mlbench.__all__] == mlbench.__all__
    with pytest.raises(AttributeError):
        mlbench.missing  # noqa: B018


def test_help_imports_no_heavy_library():
    code = (
        "import sys, mlbench.cli; print({'numpy', 'pydantic', 'rich', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    def write_half():
        with write_atomically(tmp_path / "file") as stream:
            stream.write(b"ne")
            raise KeyboardInterrupt

    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("text", ["..", "../../x", "a/b\\c:d", "", "-rf", "名前", "x" * 500])
def test_any_text_becomes_one_file_name(tmp_path, text):
    path = tmp_path / safe_file_name(text)
    path.touch()
    assert path.resolve().parent == tmp_path.resolve()
