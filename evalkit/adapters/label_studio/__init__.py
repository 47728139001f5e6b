"""Label Studio's JSON export: an array of tasks, with regions in percent."""
