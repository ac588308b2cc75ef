"""Read parallel text and lists of terms, from any of the formats that hold them."""
