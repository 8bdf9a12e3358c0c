"""`python -m corpus_assets` is the `corpus` command."""

from corpus_assets.cli.main import main

main()
