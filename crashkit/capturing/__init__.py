"""From a program to a bundle."""
