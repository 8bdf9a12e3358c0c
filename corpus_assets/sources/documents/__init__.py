"""From the bytes of a PDF, an office file, a book or a message to its text."""
