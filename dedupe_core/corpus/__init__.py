"""The input as numbered documents, in Arrow shards that tasks can read."""
