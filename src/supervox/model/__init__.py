"""A system's recipe becomes a trained whole, saved as one file."""
