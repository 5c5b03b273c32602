"""The gallery over HTTP, and a page for it."""
