"""`report`: one HTML page about the last build, which needs no network and runs no script."""
