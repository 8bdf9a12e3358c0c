"""One module for each kind of source, named for its recipe key and exporting `PLUGIN`."""
