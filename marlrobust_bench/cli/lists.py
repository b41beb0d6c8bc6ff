"""How `mrbench list` looks."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

SIZES = "{agents} agents, {actions} actions, observation {obs_size}, state {state_size}, at most {horizon} steps"
FACTS = ("win", "version", "departures", "unranked")
ANY_ARMY = "Any army has a name too: battle-4m_vs_3m, battle-3s4z_vs_2s3z, or battle-2s3z-h85 for 85% enemy health."


def listing_lines(entries: Sequence[dict[str, Any]], detailed: bool) -> Iterator[str]:
    """One line an entry; `detailed` adds a task's facts below it."""
    keys = [f"{entry['name']}={json.dumps(entry['value'])}" if "value" in entry else entry["name"] for entry in entries]
    width = max(map(len, keys), default=0)
    for key, entry in zip(keys, entries, strict=True):
        yield f"  {key:{width}}  {entry['summary']}"
        if detailed:
            facts = {"size": entry["agents"] and SIZES.format(**entry)} | {name: entry[name] for name in FACTS}
            yield from (f"  {'':{width}}    {name}: {fact}" for name, fact in facts.items() if fact)
    if detailed and len(entries) > 1:
        yield ANY_ARMY
