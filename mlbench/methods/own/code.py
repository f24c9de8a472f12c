"""The code that a user's method runs: its own files, and the packages that they import."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

# A run's identity has these already.
_COVERED = {"mlbench", "numpy", "scipy", "sklearn", "__main__", *sys.stdlib_module_names}
_IMPORTERS = ("import_module", "__import__")


@dataclass
class OwnCode:
    """The content of a method's files, by their paths from where they are imported.

    `local` files are not installed. `versions` are those of the installed packages that it uses.
    """

    local: dict[str, bytes] = field(default_factory=dict)
    installed: dict[str, bytes] = field(default_factory=dict)
    versions: dict[str, list[str]] = field(default_factory=dict)
    imports_mlbench: bool = False

    @classmethod
    def of(cls, module: str) -> "OwnCode":
        """Take the module's whole package, and follow its imports. Nothing is imported."""
        code = cls()
        package = _top(module)
        seen = set(_COVERED)
        pending = [package]
        while pending:
            name = pending.pop()
            code.imports_mlbench |= name == "mlbench"
            if name not in seen and is_importable(name):
                seen.add(name)
                pending += code._add_package(name, has_the_method=name == package)
        return code

    def _add_package(self, name: str, has_the_method: bool) -> list[str]:
        """Take a package's files or its version. Return the packages that those files import."""
        holder = self.local
        if is_installed(name):
            holder = self.installed
            self.versions[name] = installed_versions(name)
            # A library's version stands for its files.
            if self.versions[name] and not has_the_method:
                return []
        files = _files(_roots(name))
        holder.update(files)
        imported: list[str] = []
        for path, content in files.items():
            if path.endswith(".py"):
                imported += _known_imports(content)
        return imported

    def sha256(self) -> str:
        """Hash the files and the versions, alike on systems with other line endings."""
        digest = hashlib.sha256(json.dumps(self.versions, sort_keys=True).encode())
        for name, content in sorted((self.local | self.installed).items()):
            digest.update(name.encode() + hashlib.sha256(content.replace(b"\r\n", b"\n")).digest())
        return digest.hexdigest()


_distributions = cache(packages_distributions)


def is_importable(module: str) -> bool:
    """Whether a new process would find the module's package."""
    return bool(_roots(_top(module)))


def is_covered(module: str) -> bool:
    """Whether every run's identity has the module's version already."""
    return _top(module) in _COVERED


def is_installed(module: str) -> bool:
    """Whether the module lies among the installed packages."""
    roots = _roots(_top(module))
    return bool(roots and {"site-packages", "dist-packages"} & set(roots[0].parts))


def is_library(module: str) -> bool:
    """Whether the module is Python's or an installed package's, and no file or notebook."""
    return module != "__main__" and (is_covered(module) or is_installed(module))


def is_users(module: str) -> bool:
    """Whether the module is a file of the user's own, and no installed library."""
    return not is_covered(module) and is_importable(module) and not is_installed(module)


def installed_versions(module: str) -> list[str]:
    """List the versions of the distributions that provide the module's package."""
    return sorted(map(version, set(_distributions().get(_top(module), ()))))


def _top(module: str) -> str:
    return module.partition(".")[0]


def _roots(name: str) -> list[Path]:
    """Find a top-level module as a new process would, whatever this one has loaded."""
    for finder in sys.meta_path:
        with suppress(ImportError, ValueError):
            spec = finder.find_spec(name, None)
            if spec is None:
                continue
            if spec.submodule_search_locations:
                return list(map(Path, spec.submodule_search_locations))
            return [Path(str(spec.origin))] if spec.has_location else []
    return []


def _files(roots: Iterable[Path]) -> dict[str, bytes]:
    files = {}
    for root in roots:
        for path in _walk(root, frozenset()):
            if path.suffix in (".py", ".so", ".pyd") and path.is_file():
                files[path.relative_to(root.parent).as_posix()] = path.read_bytes()
    return files


def _walk(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Unlike rglob, this follows links to folders, as imports do."""
    if not path.is_dir():
        yield path
    elif path.resolve() not in above:
        for inner in path.iterdir():
            if inner.suffix or inner.name.isidentifier():
                yield from _walk(inner, above | {path.resolve()})


@lru_cache(maxsize=4096)
def _known_imports(source: bytes) -> tuple[str, ...]:
    """Parsing a large package takes seconds, and a process asks about it for every run."""
    return tuple(_imports(source))


def _called_name(call: ast.Call) -> str:
    """Return `f` of `f()` or of `module.f()`."""
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def _imports(source: bytes) -> Iterator[str]:
    """Name the packages that a file imports, by a statement or by a call with a literal name."""
    with suppress(SyntaxError, ValueError):  # a broken file beside it, which it does not import
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (_top(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield _top(node.module)
            elif isinstance(node, ast.Call) and _called_name(node).endswith(_IMPORTERS):
                first = node.args[0] if node.args else None
                if isinstance(first, ast.Constant) and isinstance(first.value, str):
                    yield _top(first.value)
