"""From what a program printed to the failures in it, and their signatures."""
