"""The one search index: stems in two languages, and meaning from a model in a process of its own."""
