"""The target side of `isolate`: records what a program runs, and finds where two runners disagree.

`recorder` is loaded into the program and imports nothing of JAX's. Everything else needs JAX and NumPy.
"""
