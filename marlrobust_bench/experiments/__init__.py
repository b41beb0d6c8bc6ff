"""The experiments of the DAAG+CAPE paper, each by one name."""
