"""`Profile`, the settings of a search: its fields, its file, and the migration of older files."""
