"""Prints a module in another form.

Usage: python convert.py (generic | custom | hlo) INPUT OUTPUT
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jaxlib.mlir import ir

if TYPE_CHECKING:
    from crashkit_jax.probe import versions
else:
    from crashkit_probe_jax import versions


def converted(form: str, path: str) -> str:
    with open(path, "rb") as file:
        text = file.read()
    if path.endswith((".hlo", ".hlo.pb")):
        text = versions.hlo_to_mlir(
            text if path.endswith(".pb") else versions.parse_hlo(text.decode())
        ).encode()
    with mlir.make_ir_context() as context:
        context.allow_unregistered_dialects = True
        operation = ir.Module.parse(text).operation
        is_generic = form == "generic"
        printed = str(
            operation.get_asm(
                print_generic_op_form=is_generic, enable_debug_info=is_generic or b" loc(" in text
            )
        )
    if form != "hlo":
        return printed
    computation = xla_client._xla.mlir.mlir_module_to_xla_computation(printed, False, False)
    return str(computation.as_hlo_text(print_large_constants=True))


if __name__ == "__main__":
    with open(sys.argv[3], "w", encoding="utf-8") as output:
        output.write(converted(sys.argv[1], sys.argv[2]))
