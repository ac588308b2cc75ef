"""Settings on disk, and their migrations."""
