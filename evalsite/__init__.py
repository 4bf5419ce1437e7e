"""The top-level package: settings, root URLs, the command line, the API client and the server."""
