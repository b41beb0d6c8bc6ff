"""The protocol: from a request to records on disk."""
