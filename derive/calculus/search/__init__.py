"""The order in which rules are tried. Not trusted: a defect here can only lose a proof."""
