"""Robot motion clips: PHC and GMR pickles, BeyondMimic npz, and pose-and-joints CSV."""
