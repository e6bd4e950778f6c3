"""The skill registry, where finding a skill is not trusting it."""
