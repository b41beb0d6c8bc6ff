"""The road maps of Traffic Junction (Singh, Jain and Sukhbaatar 2019). Cells are (row, column) from the top left."""

from collections.abc import Iterator
from dataclasses import dataclass

Cell = tuple[int, int]
SOUTH, NORTH, EAST, WEST = (1, 0), (-1, 0), (0, 1), (0, -1)


@dataclass(frozen=True, kw_only=True)
class RoadMap:
    size: int
    slots: int
    horizon: int
    channels: int
    """Width of a cell's encoding in the original, kept so that observations have its size."""
    entries: tuple[tuple[Cell, Cell], ...]
    """Each entry's cell and heading. A lane runs from it straight across the map."""
    choices: int
    """Junctions at which a car may turn."""

    def routes(self) -> list[list[Cell]]:
        """Every route, by entry and then by choice: straight, right, left."""
        return [route for cell, heading in self.entries for route in self._drive([cell], heading, self.choices)]

    def _drive(self, route: list[Cell], heading: Cell, choices: int) -> Iterator[list[Cell]]:
        ahead = list(self._lane(route[-1], heading))[1:]
        right, left = (heading[1], -heading[0]), (-heading[1], heading[0])
        # Cars keep right, so at a junction the lane to the right comes first and the lane to the left next.
        junction = next((index for index, cell in enumerate(ahead) if self._carries(cell, right)), None)
        if not choices or junction is None:
            yield route + ahead
            return
        for cells, onward in ((junction + 2, heading), (junction + 1, right), (junction + 2, left)):
            driven = route + ahead[:cells]
            if onward == left:  # cross the other half of this junction before looking for the next
                driven.append((driven[-1][0] + left[0], driven[-1][1] + left[1]))
            yield from self._drive(driven, onward, choices - 1)

    def _lane(self, cell: Cell, heading: Cell) -> Iterator[Cell]:
        while 0 <= cell[0] < self.size and 0 <= cell[1] < self.size:
            yield cell
            cell = (cell[0] + heading[0], cell[1] + heading[1])

    def _carries(self, cell: Cell, heading: Cell) -> bool:
        return any(lane == heading and cell in self._lane(entry, lane) for entry, lane in self.entries)


EASY = RoadMap(size=7, slots=5, horizon=20, channels=15, choices=0, entries=(((0, 3), SOUTH), ((3, 0), EAST)))
MEDIUM = RoadMap(
    size=14,
    slots=10,
    horizon=40,
    channels=59,
    choices=1,
    entries=(((0, 6), SOUTH), ((13, 7), NORTH), ((7, 0), EAST), ((6, 13), WEST)),
)
HARD = RoadMap(
    size=18,
    slots=20,
    horizon=80,
    channels=147,
    choices=2,
    entries=(
        *(((0, column), SOUTH) for column in (4, 12)),
        *(((row, 0), EAST) for row in (5, 13)),
        *(((17, column), NORTH) for column in (5, 13)),
        *(((row, 17), WEST) for row in (4, 12)),
    ),
)
