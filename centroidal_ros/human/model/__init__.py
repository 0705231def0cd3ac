"""A person's segments: tables, proportions and mechanics."""
