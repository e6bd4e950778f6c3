"""What the server knows and can look up: the search index, memory and skills."""
