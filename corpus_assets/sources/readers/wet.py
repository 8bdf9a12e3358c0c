"""WET: a WARC file whose records hold the text that the crawler itself took from each page."""

from corpus_assets.sources.readers.warc import Warc


class Wet(Warc):
    extensions = (".wet",)
    most_lanes = 1  # unpacking is all the work that there is
