"""What attackers propose, scripted and trained."""
