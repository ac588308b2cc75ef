"""An HTTP server that speaks LibreTranslate's protocol."""
