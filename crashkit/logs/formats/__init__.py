"""The log formats that frontends share. Each plugin adds its own through `crashkit_log_rules`."""

from crashkit.logs.formats import absl, debuggers, devices, libc, llvm, mlir, python, shell, unknown, versions

RULES = tuple(
    each
    for module in (absl, libc, llvm, mlir, devices, python, debuggers, shell, versions, unknown)
    for each in module.RULES
)
