"""From the feet's contacts to stances, then bouts of one gait, then each step's figures."""
