"""Reads a module into a graph: calls are inlined, and what needs the program gets a stand-in."""

from __future__ import annotations

import functools
import os
import re
from typing import Any, Sequence

import ml_dtypes
import numpy as np
from jax._src.interpreters import mlir
from jaxlib.mlir import ir

from .graph import Block, Graph, Node, Place, UncheckableError, Value, cone

MAX_OPERATIONS = 200_000
RANGES = ((1, 8), (-3, 3), (0, 100), (0, 24))
"""Of generated inputs, in turn."""

_TENSOR = re.compile(r"tensor<((?:\d+x)*)([\w<>]+)>")
_FRAME = re.compile(r'(?:"([^"]*)"\()?"((?:[^"\\]|\\.)+)":(\d+):\d+')
_LIBRARY = re.compile(r"[/\\](site|dist)-packages[/\\]|[/\\]lib(64)?[/\\]python\d|^<frozen |^-$")
_COLLECTIVE = re.compile(
    r"\.(all_\w+|collective_\w+|reduce_scatter|partition_id|replica_id|manual_computation)$|SPMDFullToShardShape"
)
_FROM_OUTSIDE = re.compile(r"\.(recv|infeed|rng)$|python_\w*callback|^AllocateBuffer$")
"""Their results come from the program, from chance or from memory that nobody has written."""


def read(text: bytes | str) -> Graph:
    with mlir.make_ir_context() as context:
        context.allow_unregistered_dialects = True
        try:
            module = ir.Module.parse(text)
        except ir.MLIRError as error:
            raise UncheckableError(" ".join(str(error).split())[:300]) from None
        return _Reader(module).graph()


def readable(text: str) -> str:
    """In the syntax that people know, with the user's lines."""
    with mlir.make_ir_context() as context:
        context.allow_unregistered_dialects = True
        printed = ir.Module.parse(text).operation.get_asm(enable_debug_info=True, use_local_scope=True)
    return re.sub(r' loc\("-":\d+:\d+\)', "", printed).rstrip() + "\n"


@functools.lru_cache(maxsize=None)
def _parse_type(text: str) -> tuple[tuple[int, ...], Any]:
    found = _TENSOR.fullmatch(text)
    if found is None:
        raise UncheckableError(f"it has a value of type {text}")
    name = {"i1": "bool", "bf16": "bfloat16", "complex<f32>": "complex64", "complex<f64>": "complex128"}.get(
        found[2]
    )
    for short, full in (("ui", "uint"), ("i", "int"), ("f", "float")):
        if name is None and found[2].startswith(short):
            name = full + found[2][len(short) :].replace("E", "_e").lower()
    try:
        return tuple(map(int, found[1].split("x")[:-1])), np.dtype(getattr(ml_dtypes, str(name), name))
    except TypeError:
        raise UncheckableError(f"it has a value of type {text}") from None


def _value(type_: str) -> Value:
    return Value(type_, *_parse_type(type_))


def _arrays(values: Any) -> list[Any]:
    """Tokens only order effects, and those are left out."""
    return [each for each in values if not str(each.type).endswith("hlo.token")]


def _attributes(attributes: Any) -> dict[str, str]:
    if hasattr(attributes, "items"):
        return {name: str(value) for name, value in attributes.items()}
    return {attributes[index].name: str(attributes[index].attr) for index in range(len(attributes))}


def _attributes_of(op: Any) -> dict[str, str]:
    """The bindings cannot hand out an attribute of complex numbers, and some abort when asked for one."""
    if not (op.name.endswith(".constant") and "complex<" in str(op.results[0].type)):
        return _attributes(op.attributes)
    text = op.get_asm(print_generic_op_form=True, use_local_scope=True, assume_verified=True)
    start, type_ = text.index("dense<"), str(op.results[0].type)
    return {"value": text[start : text.index(type_, start)] + type_}


@functools.lru_cache(maxsize=4096)
def _place(location: str) -> Place | None:
    for function, file, line in _FRAME.findall(location):
        raw = re.sub(rb"\\([0-9A-F]{2}|.)", _unescaped, file.encode())
        if not _LIBRARY.search(file):
            return Place(
                os.fsdecode(raw), int(line), function if re.fullmatch(r"[\w.<>]+", function) else None
            )
    return None


def _unescaped(found: re.Match[bytes]) -> bytes:
    return bytes.fromhex(found[1].decode()) if len(found[1]) == 2 else found[1]


class _Reader:
    def __init__(self, module: Any) -> None:
        self._module = module
        top = [each.operation for each in module.body.operations]
        self._functions = {
            ir.StringAttr(each.attributes["sym_name"]).value: each for each in top if each.name == "func.func"
        }
        self._meshes = "\n".join(str(each) for each in top if each.name != "func.func")
        self._call_sites: dict[str, set[Place | None]] = {}
        self._count = 0
        self._has_stand_ins = self._names_functions = False

    def graph(self) -> Graph:
        if "main" not in self._functions:
            raise UncheckableError("it has no function main")
        function = self._functions["main"]
        entry = function.regions[0].blocks[0]
        main = self._block(entry, {}, None, set())
        self._has_stand_ins |= len(main.arguments) != len(entry.arguments)
        if "arg_attrs" in function.attributes:
            listed = list(ir.ArrayAttr(function.attributes["arg_attrs"]))
            for argument, value in zip(_arrays(entry.arguments), main.arguments):
                own = _attributes(ir.DictAttr(listed[ir.BlockArgument(argument).arg_number]))
                value.sharding = ", ".join(
                    f"{name} = {own[name]}" for name in own if name.endswith(".sharding")
                )
        for each in main.results:
            each.is_used = True
        own = _attributes(self._module.operation.attributes)
        others = [name for name in self._functions if name != "main"] if self._names_functions else []
        return Graph(
            main=main,
            attributes=", ".join(f"{name} = {own[name]}" for name in own if name.startswith("mhlo.num_")),
            meshes=self._meshes,
            functions={name: str(self._functions[name]) for name in others},
            has_stand_ins=self._has_stand_ins,
        )

    def _block(
        self, block: Any, values: dict[Any, Value], call: Place | None, stale: set[Place | None]
    ) -> Block:
        arguments = [values.setdefault(each, _value(str(each.type))) for each in _arrays(block.arguments)]
        nodes: list[Node] = []
        results, terminator = self._read(block, values, nodes, call, stale)
        return Block(arguments, cone(nodes, results), results, terminator)

    def _read(
        self,
        block: Any,
        values: dict[Any, Value],
        nodes: list[Node],
        call: Place | None,
        stale: set[Place | None],
    ) -> tuple[list[Value], str]:
        """A library's function is traced once, and keeps the line of its first call. Such lines are `stale`."""
        *body, last = [each.operation for each in block.operations]
        for op in body:
            self._count += 1
            if self._count > MAX_OPERATIONS:
                raise UncheckableError(f"it has more than {MAX_OPERATIONS:,} operations")
            place = _place(str(op.location))
            place = call if place is None or place in stale else place
            is_unpacking = op.name.endswith(".get_tuple_element")  # Of an older release's callback.
            operands = [] if is_unpacking else [values[each] for each in _arrays(op.operands)]
            defined = _arrays(op.results)
            attributes = _attributes_of(op)
            target = attributes.get("call_target_name", "").strip('"')
            if _COLLECTIVE.search(op.name) or _COLLECTIVE.search(target):
                raise UncheckableError(f"its devices exchange data by hand ({target or op.name})")
            if op.name == "func.call":
                name = ir.FlatSymbolRefAttr(op.attributes["callee"]).value
                entry = self._functions[name].regions[0].blocks[0]
                sites = self._call_sites.setdefault(name, set())
                sites.add(_place(str(op.location)))
                given = dict(zip(_arrays(entry.arguments), operands))
                results = self._read(entry, given, nodes, place, stale | sites)[0]
            elif is_unpacking or not defined or any(map(_FROM_OUTSIDE.search, (op.name, target))):
                self._has_stand_ins = True
                defined = [each for each in defined if not str(each.type).startswith("tuple<")]
                results = [self._stand_in(str(each.type), nodes, place) for each in defined]
            else:
                results = [_value(str(each.type)) for each in defined]
                blocks = [self._block(each.blocks[0], values, place, stale) for each in op.regions]
                self._names_functions |= any(
                    "@" in text for name, text in attributes.items() if name != "value"
                )
                nodes.append(Node(op.name, operands, results, attributes, blocks, place))
            values.update(zip(defined, results))
        return [values[each] for each in _arrays(last.operands)], last.name

    def _stand_in(self, type_: str, nodes: list[Node], place: Place | None) -> Value:
        """Ones, behind a barrier, so that what follows is not folded away."""
        ones, hidden = _value(type_), _value(type_)
        kind = "i" if "int" in ones.dtype.name else ones.dtype.kind
        one = {"b": "true", "i": "1", "c": "(1.0, 0.0)"}.get(kind, "1.0")
        nodes.append(Node("stablehlo.constant", (), [ones], {"value": f"dense<{one}> : {type_}"}))
        nodes.append(Node("stablehlo.optimization_barrier", [ones], [hidden], {}, place=place))
        return hidden


def load_inputs(path: str) -> list[Any]:
    """NumPy's format has no name for the narrow types, so each array's own name tells its type."""
    with np.load(path, allow_pickle=False) as stored:
        names = sorted(stored.files, key=lambda name: int(name.partition("_")[0]))
        types = [name.partition("_")[2] for name in names]
        return [stored[name].view(getattr(ml_dtypes, each, each)) for name, each in zip(names, types)]


def fitted(recorded: Sequence[Any], parameters: Sequence[Value], draw: int) -> list[Any]:
    """Inputs for a module that a reduction may have changed: recorded ones as far as they go, cut to size."""
    left = list(recorded)
    chosen: dict[Value, Any] = {}
    for is_exact in (True, False):
        for each in parameters:
            for index, array in enumerate(() if each in chosen else left):
                fits = array.shape == each.shape if is_exact else array.ndim == len(each.shape) and array.size
                if fits and array.dtype == each.dtype:
                    chosen[each] = np.resize(left.pop(index)[tuple(map(slice, each.shape))], each.shape)
                    break
    random, (low, high) = np.random.default_rng(draw), RANGES[draw % len(RANGES)]
    return [
        chosen[each]
        if each in chosen
        else np.asarray(random.uniform(low, high, each.shape)).astype(each.dtype)
        for each in parameters
    ]
