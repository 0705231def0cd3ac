"""A robot's input streams: checked, and aligned to the joints' stamps."""
