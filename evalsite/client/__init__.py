"""The REST API client. It does not require Django to be set up."""

from evalsite.client.api import Client

__all__ = ["Client"]
