"""Other readings of a pair, and whether one of them is the true one."""
