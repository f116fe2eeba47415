"""The statements of "Phase transitions in spiked matrix estimation: information-theoretic analysis"."""
