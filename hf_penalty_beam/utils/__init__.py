"""What every layer shares: errors, limits, files, languages, progress and processes."""
