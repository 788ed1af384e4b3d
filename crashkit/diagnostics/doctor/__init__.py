"""Checks an installation: its metadata first, then trials, each in a process that may crash or hang."""
