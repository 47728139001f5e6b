"""What follows from the matches: cross-check, errors, thresholds, intervals and comparison."""
