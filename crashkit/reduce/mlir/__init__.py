"""Reduces MLIR of any dialect, by editing its generic syntax. Only the compiler knows what the operations mean."""
