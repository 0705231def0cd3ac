"""The first stage: stray stamps and outliers are taken out of each stream."""
