"""Reading, cleaning and aligning corpora."""
