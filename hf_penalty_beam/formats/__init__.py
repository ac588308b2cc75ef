"""File formats: each yields its messages, and writes their translations back."""
