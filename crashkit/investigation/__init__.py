"""Runs the analyses one after another on a bundle, within one time limit."""
