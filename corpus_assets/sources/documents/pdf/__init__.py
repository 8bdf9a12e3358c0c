"""From the glyphs of a PDF to the text that a person reads in it."""
