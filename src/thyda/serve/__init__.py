"""The HTTP server and its web interface."""
