"""Work that needs no store: `stream`, and `corpus seq2seq` where nothing is kept."""
