from accelerators import runs  # noqa: F401 - every test here is guarded by it
