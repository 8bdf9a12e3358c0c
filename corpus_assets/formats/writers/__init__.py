"""One module for each pack format, named for it and exporting `PLUGIN`."""
