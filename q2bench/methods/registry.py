"""From a suite's `use` to a method's code, its params and its class."""

import hashlib
import importlib
import inspect
import sys
import traceback
import types
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from q2bench.config import MethodCode, Section
from q2bench.errors import InputError, suggest
from q2bench.methods import params

if TYPE_CHECKING:
    from q2bench.methods.base import Method


class BuiltIn(NamedTuple):
    location: str
    params: type[Section]
    revision: int
    """Rises whenever the method's numbers change, by its own code or the backbone's, so old runs are not reused."""


BUILT_INS = {
    "sac": BuiltIn("sac:SAC", Section, revision=1),
    "mico": BuiltIn("mico:MICo", params.MICoParams, revision=1),
    "mico-sa": BuiltIn("mico_sa:MICoSA", params.SiameseParams, revision=1),
    "dbc": BuiltIn("dbc:DBC", params.ModelParams, revision=1),
    "dbc-normed": BuiltIn("dbc:DBCNormed", params.ModelParams, revision=1),
    "q2": BuiltIn("q2:Q2", params.Q2Params, revision=1),
    "q2-a": BuiltIn("q2:Q2A", params.Q2Params, revision=1),
    "deepmdp": BuiltIn("deepmdp:DeepMDP", params.ModelParams, revision=1),
    "simsr": BuiltIn("simsr:SimSR", params.SimSRParams, revision=1),
    "rap": BuiltIn("rap:RAP", params.ModelParams, revision=1),
}


def find(use: str, folder: Path) -> MethodCode:
    """Pin down `use` as it is now. A file's path is relative to `folder`."""
    if use in BUILT_INS:
        return MethodCode(use, f"revision {BUILT_INS[use].revision}")
    location, _, class_name = use.rpartition(":")
    if use.endswith(".py"):
        raise InputError(f"'{use}' names no class. Write it as {use}:MyMethod.")
    if not location:
        raise InputError(f"unknown method '{use}'. {suggest(use, BUILT_INS)} For your own, use ./file.py:Class.")
    if not location.endswith(".py"):
        return MethodCode(use, _module_version(_import(location)))
    path = (folder / Path(location).expanduser()).resolve()
    if not path.is_file():
        raise InputError(f"there is no file {path}. Give a method's path relative to the suite file.")
    source = path.read_bytes()
    return MethodCode(f"{path}:{class_name}", _digest(source), source)


def params_model(code: MethodCode) -> type[Section]:
    return BUILT_INS[code.use].params if code.use in BUILT_INS else load(code).Params


@cache
def load(code: MethodCode) -> type["Method"]:
    from q2bench.methods.base import Method

    if code.use in BUILT_INS:
        module_name, class_name = BUILT_INS[code.use].location.split(":")
        return getattr(importlib.import_module(f"q2bench.methods.{module_name}"), class_name)

    location, _, class_name = code.use.rpartition(":")
    if code.source is not None:
        module = _execute(code.source, location)
    elif _module_version(module := _import(location)) != code.version:
        raise InputError(f"{module.__file__} has changed since the campaign started. Start the campaign again.")
    found = {name: cls for name, cls in inspect.getmembers(module, inspect.isclass) if issubclass(cls, Method)}
    if class_name not in found:
        remedy = suggest(class_name, found) if found else "Derive it from q2bench.methods.api.Method."
        raise InputError(f"{location} has no Method called '{class_name}'. {remedy}")
    if not (inspect.isclass(found[class_name].Params) and issubclass(found[class_name].Params, Section)):
        raise InputError(f"{location}: {class_name}.Params must derive from q2bench.methods.api.MethodParams.")
    return found[class_name]


def blame(error: Exception, file: str) -> InputError:
    """`error` as a message that points at the last line of the user's `file` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    if isinstance(error, SyntaxError) and error.filename == file:
        return InputError(f"{file}:{error.lineno}: SyntaxError: {error.msg}")
    return InputError(f"{file}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}")


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()


def _module_version(module: types.ModuleType) -> str:
    if not getattr(module, "__file__", None):
        raise InputError(f"'{module.__name__}' is not a Python file. Name the module that defines your method.")
    return _digest(Path(inspect.getfile(module)).read_bytes())


def _import(name: str) -> types.ModuleType:
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(f"there is no module '{name}'. Install it, or name its file: ./file.py:Class.") from error
        bodies = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        raise blame(error, bodies[0].filename if bodies else getattr(error, "filename", name)) from error


def _execute(source: bytes, path: str) -> types.ModuleType:
    module = types.ModuleType(f"q2bench_method_{_digest(source)[:12]}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # Dataclasses and pydantic look their module up by name.
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    except Exception as error:
        raise blame(error, path) from error
    return module
