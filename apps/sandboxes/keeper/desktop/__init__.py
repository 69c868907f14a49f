"""A virtual display inside the sandbox, with a browser, a live view and a recorder."""
