"""The search for certificates of inequalities. Not trusted: a defect here can only lose a proof."""
