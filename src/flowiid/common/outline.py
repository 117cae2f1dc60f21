"""What a module defines, with a hash of each definition and the names that it uses.

Comments, docstrings, layout, a function's annotations and the wording of messages are left out. The hashes are the same
under every version of Python.
"""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, recall, remember

Use = tuple[str, str]  # a module, and a name in it or "*"
# Name → hash and uses. Statements that define no name, and so run for their effect, stand under "".
Outline = dict[str, tuple[str, list[Use]]]

_THIS_CODE = Path(__file__).read_bytes()
_TYPING_FIELDS = {("arg", "annotation"), ("FunctionDef", "returns"), ("AsyncFunctionDef", "returns")}


def outline_of(path: Path, module: str) -> Outline:
    source = path.read_bytes()
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    key = hashlib.sha256(f"{module} {package}".encode() + source + _THIS_CODE).hexdigest()
    if (outline := recall("outlines", key)) is None:  # parsing all that a stage reaches would take half a second
        try:
            outline = _outline(ast.parse(source), module, package)
        except SyntaxError as error:
            raise FlowIIDError(f"{path}, line {error.lineno}, is not valid Python: {error.msg}.") from error
        remember("outlines", key, outline)
    return outline


def _outline(tree: ast.Module, module: str, package: str) -> Outline:
    statements: dict[str, list[ast.stmt]] = defaultdict(list)
    outline: Outline = {}
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for name, use in _imports(statement, package):
                outline.setdefault(name, ("", []))[1].append(use)
        elif not _is_remark(statement):
            for name in _names_defined(statement):
                statements[name].append(statement)
    known = outline.keys() | statements.keys()
    for name, body in statements.items():
        nodes: list[ast.AST] = []
        content = digest(_essence(body, nodes))
        uses = {(module, node.id) for node in nodes if isinstance(node, ast.Name) and node.id in known}
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                uses.update(use for _, use in _imports(node, package))
        outline[name] = content, sorted(uses.union(outline.get(name, ("", []))[1]))
    return outline


def _imports(statement: ast.Import | ast.ImportFrom, package: str) -> Iterator[tuple[str, Use]]:
    for alias in statement.names:
        if isinstance(statement, ast.Import):
            yield alias.asname or alias.name.partition(".")[0], (alias.name, "*")
        elif package or not statement.level:
            module = resolve_name("." * statement.level + (statement.module or ""), package)
            yield alias.asname or alias.name, (module, alias.name)


def _names_defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    return [""]


def _is_remark(node: object) -> bool:
    """A docstring, a message to the user, or imports for the type checker."""
    match node:
        case ast.Expr(ast.Constant() | ast.Call(ast.Name("say"))) | ast.If(ast.Name("TYPE_CHECKING"), _, []):
            return True
        case _:
            return False


def _essence(node: Any, kept: list[ast.AST]) -> Any:
    """Return a syntax tree as plain values, and add the nodes that count to `kept`."""
    if isinstance(node, list):
        return [_essence(item, kept) for item in node if not _is_remark(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        return ["Raise", _essence(node.exc.func, kept)]
    kept.append(node)
    kind = type(node).__name__
    # Later versions of Python add fields, which are empty in code that earlier ones accept.
    fields = {name: value for name, value in ast.iter_fields(node) if value is not None and value != []}
    return [kind, {name: _essence(value, kept) for name, value in fields.items() if (kind, name) not in _TYPING_FIELDS}]
