"""An HTTP server that implements LibreTranslate's API."""
