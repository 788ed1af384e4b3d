"""Gives source files to the frontends' scanners. Nothing in them is imported or run."""
