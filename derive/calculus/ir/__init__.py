"""The intermediate representation: polynomials over canonical monomials, and lowering to them. Trusted."""
