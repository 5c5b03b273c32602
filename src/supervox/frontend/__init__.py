"""Samples become frames of speech."""
