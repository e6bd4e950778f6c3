"""Engram: what sessions conclude and people note, each under a key, with its revisions."""
