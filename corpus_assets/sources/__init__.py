"""From input to documents: the only stage that reads input."""
