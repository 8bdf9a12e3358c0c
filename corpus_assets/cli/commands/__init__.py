"""One module for each command, named for it and exporting `PLUGIN`.

A command imports what it needs inside its function, so that `--help` is quick.
"""
