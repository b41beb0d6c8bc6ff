"""Which threats rank teams on the calibrated tasks. Frozen with the protocol's version; see docs/scores.md."""

FLOOR = "the best defense is on the floor"
WEAK = "its attackers still gain much from a larger budget"

LEFT_OUT: dict[tuple[str, int | str, str, str], dict[str, str]] = {
    ("rendezvous", 1, "messages", "quick"): {"mask": FLOOR},
    ("traffic-easy", 1, "messages", "quick"): {"forgery": FLOOR, "mask": FLOOR},
    ("battle-3m-h65", 1, "teammates", "quick"): {"multi": FLOOR, "forced": WEAK},
}
"""For each task, task version, track and budget: the threats that stay out of the rank, and why."""
