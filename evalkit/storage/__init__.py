"""Where bytes come from and go to: folders, archives, pipes, pictures, and safe writing."""
