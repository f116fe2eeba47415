"""Certificates of inequalities, and their checker. Trusted: it runs no search and no solver."""
