"""What trackers and laboratories call the body's points."""
