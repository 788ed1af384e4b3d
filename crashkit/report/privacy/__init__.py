"""Takes home folders, user and host names, secrets and large constants out of what is sent.

What is private is first learnt from the whole bundle, and then masked wherever it stands. A mask has the
length of what it hides, so that typed strings in IR, protobufs and bytecode stay valid, and every file gets
the same masks, so that a path in one still matches the same path in another.
"""
