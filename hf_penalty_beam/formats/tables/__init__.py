"""Files of rows: CSV, TSV and JSON Lines."""
