"""Packing an entry for the leaderboards, and verifying one."""
