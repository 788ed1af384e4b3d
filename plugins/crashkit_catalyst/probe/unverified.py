"""Writes a module that Catalyst's verifier rejects to the file `printed`, in the generic syntax.

JAX's MLIR does not know Catalyst's dialects, and so has nothing against it. Usage: python unverified.py JOB
"""

import json
import sys
from pathlib import Path

from jax._src.interpreters import mlir

with mlir.make_ir_context() as _context:
    _context.allow_unregistered_dialects = True
    _module = mlir.ir.Module.parse(Path(json.loads(sys.argv[1])["module"]).read_text())
    Path("printed").write_text(_module.operation.get_asm(print_generic_op_form=True))
