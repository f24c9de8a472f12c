"""The code that a user's method runs: its own files, and the packages that they import."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

# A run's identity has these already.
_COVERED = {"mlbench", "numpy", "scipy", "sklearn", "__main__", *sys.stdlib_module_names}
_IMPORTERS = ("import_module", "__import__")


@dataclass
class OwnCode:
    """Files are named from where they are imported. `local` ones are not installed."""

    local: dict[str, bytes] = field(default_factory=dict)
    installed: dict[str, bytes] = field(default_factory=dict)
    versions: dict[str, list[str]] = field(default_factory=dict)
    imports_mlbench: bool = False

    @classmethod
    def of(cls, module: str) -> "OwnCode":
        """Take the module's whole package, and follow its imports. Nothing is imported."""
        code, top, seen = cls(), _top(module), set(_COVERED)
        pending = [top]
        while pending:
            name = pending.pop()
            code.imports_mlbench |= name == "mlbench"
            if name in seen or not (roots := _roots(name)):
                continue
            seen.add(name)
            if is_installed(name):
                code.versions[name] = installed_versions(name)
                if name != top and code.versions[name]:
                    continue
            files = _files(roots)
            (code.installed if is_installed(name) else code.local).update(files)
            pending += [
                each for path in files if path.endswith(".py") for each in _imports(files[path])
            ]
        return code

    def sha256(self) -> str:
        digest = hashlib.sha256(json.dumps(self.versions, sort_keys=True).encode())
        for name, content in sorted((self.local | self.installed).items()):
            digest.update(name.encode() + hashlib.sha256(content.replace(b"\r\n", b"\n")).digest())
        return digest.hexdigest()


_distributions = cache(packages_distributions)


def is_importable(module: str) -> bool:
    return bool(_roots(_top(module)))


def is_covered(module: str) -> bool:
    """Whether every run's identity has the module's version already."""
    return _top(module) in _COVERED


def is_installed(module: str) -> bool:
    roots = _roots(_top(module))
    return bool(roots and {"site-packages", "dist-packages"} & set(roots[0].parts))


def is_library(module: str) -> bool:
    """Whether the module is Python's or an installed package's, and no file or notebook."""
    return module != "__main__" and (is_covered(module) or is_installed(module))


def is_users(module: str) -> bool:
    """Whether the module is a file of the user's own, and no installed library."""
    return not is_covered(module) and is_importable(module) and not is_installed(module)


def installed_versions(module: str) -> list[str]:
    return sorted(map(version, set(_distributions().get(_top(module), ()))))


def _top(module: str) -> str:
    return module.partition(".")[0]


def _roots(name: str) -> list[Path]:
    """Find a top-level module as a new process would, whatever this one has loaded."""
    for finder in sys.meta_path:
        with suppress(ImportError, ValueError):
            if spec := finder.find_spec(name, None):
                if spec.submodule_search_locations:
                    return list(map(Path, spec.submodule_search_locations))
                return [Path(str(spec.origin))] if spec.has_location else []
    return []


def _files(roots: Iterable[Path]) -> dict[str, bytes]:
    return {
        path.relative_to(root.parent).as_posix(): path.read_bytes()
        for root in roots
        for path in _walk(root, frozenset())
        if path.suffix in (".py", ".so", ".pyd") and path.is_file()
    }


def _walk(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Unlike rglob, this follows links to folders, as imports do."""
    if not path.is_dir():
        yield path
    elif path.resolve() not in above:
        for inner in path.iterdir():
            if inner.suffix or inner.name.isidentifier():
                yield from _walk(inner, above | {path.resolve()})


def _imports(source: bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # a broken file beside it, which it does not import
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (_top(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield _top(node.module)
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_IMPORTERS):
                named = (each.value for each in node.args[:1] if isinstance(each, ast.Constant))
                yield from (_top(name) for name in named if isinstance(name, str))
