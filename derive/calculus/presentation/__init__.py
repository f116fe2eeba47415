"""Conversion of polynomials back to expressions, and diagnostics. Not trusted: no proof depends on it."""
