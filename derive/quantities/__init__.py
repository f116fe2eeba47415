"""Results of the solver and of simulations, as expressions for use in claims."""
