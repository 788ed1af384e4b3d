"""What a frontend may offer besides capture and replay: a protocol for each, with the records that it returns.

A frontend has an ability if it implements the protocol itself, or names a module that does in `Frontend.abilities`.
"""
