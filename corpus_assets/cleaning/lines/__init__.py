"""The work of `repeated_lines`, which counts lines across a whole source."""
