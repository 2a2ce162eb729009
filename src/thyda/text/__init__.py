"""Languages, sentences, subwords, sequence formats and noise."""
