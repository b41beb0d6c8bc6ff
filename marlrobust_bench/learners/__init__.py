"""PPO and QMIX, which train any player."""
