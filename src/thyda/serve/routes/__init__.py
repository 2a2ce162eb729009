"""One router for each HTTP dialect, and one for the web pages."""
