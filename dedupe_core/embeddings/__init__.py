"""Making embeddings from texts, reading precomputed ones, and finding the near pairs among them."""
