"""Threat models and the one rollout."""
