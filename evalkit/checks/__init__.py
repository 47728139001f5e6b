"""A dataset's statistics and problems."""
