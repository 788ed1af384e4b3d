"""Supervised processes and the environments that they run in. Nothing else starts a process."""
