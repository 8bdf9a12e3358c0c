"""Crawled pages: the records of a WARC file, the responses in them, and the text of a page."""
