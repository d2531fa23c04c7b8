"""From a user's function and its nested arguments to a map between two float64 vectors."""
