"""One module for each input format, named for it and exporting `PLUGIN`."""
