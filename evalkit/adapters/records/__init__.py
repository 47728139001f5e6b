"""Records whose columns have roles: CSV, JSON rows, data frames and frameworks' objects."""
