"""The scan: from a corpus to a weighted pool of pairs, and what each setting does with it."""
