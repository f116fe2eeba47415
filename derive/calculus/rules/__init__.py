"""The inference rules, one family in each module, and their registry. Trusted."""
