"""JSON Lines, JSON arrays, and records inside one JSON object."""
