"""Writing datasets: changing them, fitting them to a format, and putting files in place."""
