"""File formats, to and from samples."""
