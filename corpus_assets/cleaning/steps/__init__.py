"""One module for each cleaning step, named for it and exporting `PLUGIN`."""
