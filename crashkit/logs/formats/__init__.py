"""The log formats that frontends share. Each plugin adds its own through `crashkit_log_rules`."""

from crashkit.logs.formats import absl, libc, llvm, mlir, python

RULES = (*absl.RULES, *libc.RULES, *llvm.RULES, *mlir.RULES, *python.RULES)
