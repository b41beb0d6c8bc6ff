"""DAAG+CAPE: the generator of traitors, the loss of their encoder, and the schedule."""
