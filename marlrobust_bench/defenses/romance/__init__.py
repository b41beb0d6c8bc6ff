"""ROMANCE: sparse-action attackers, their archive, and the schedule."""
