"""R-MACRL (Xue et al., AAMAS 2022): message filters and attackers, grown as the two sides of a zero-sum game."""
