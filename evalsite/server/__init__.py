"""The web server process: listening, logging, health checks and graceful shutdown."""
