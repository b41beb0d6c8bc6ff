"""Which runs each experiment needs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from marlrobust_bench.catalog import BACKBONES
from marlrobust_bench.catalog.entries import Catalog, Entry


class Cell(NamedTuple):
    defense: str
    backbone: str | None = None
    settings: tuple[tuple[str, Any], ...] = ()
    comm: str | None = None
    attack: str | None = None
    """In place of the experiment's."""


@dataclass(frozen=True)
class Experiment(Entry):
    """Its target, if it has one, turns the records into figures and measures."""

    attack: str
    cells: tuple[Cell, ...]
    track: str = "teammates"


def _daag_cape(key: str, value: Any) -> Cell:
    return Cell("daag-cape", settings=((f"defense.{key}", value),))


EVERY_DEFENSE = (
    *(Cell("none", backbone) for backbone in BACKBONES),
    *map(Cell, ("random", "m3ddpg", "romance", "daag-cape", "rap", "eir-mappo")),
)
ON_QMIX = tuple(Cell(name, "qmix") for name in ("none", "random", "m3ddpg", "romance", "daag-cape", "rap"))
WITHOUT_DIVERSITY = _daag_cape("style_weight", 0)
ABLATIONS = (
    Cell("daag-cape"),
    _daag_cape("use_cape", False),
    _daag_cape("two_critics", False),
    _daag_cape("cape.distillation", 0),
    _daag_cape("cape.local_encoder", False),
    _daag_cape("cape.global_encoder", False),
    WITHOUT_DIVERSITY,
)
STYLES = tuple(_daag_cape("styles", count) for count in (2, 6, 10, 14))
PARTS = (Cell("daag-cape"), WITHOUT_DIVERSITY, Cell("none", "qmix"), Cell("romance"), Cell("eir-mappo"))
GATED = ("t2mac", "i2c")
TABLE_1 = (
    *(Cell(name, comm=comm) for comm in GATED for name in ("none", "ame", "r-macrl", "dmac")),
    Cell("none", comm="silent", attack="none"),
)
GATES_ONLY = Cell("dmac", settings=(("defense.gates_only", True),))
RETRAINED = tuple(cell._replace(comm=comm) for comm in GATED for cell in (Cell("none"), Cell("dmac"), GATES_ONLY))
CURVES = "experiments.figures:draw_curves"

EXPERIMENTS = Catalog(
    "experiment",
    Experiment("swap", "every defense beside one traitor, with curves (figure 2)", CURVES, "swap", EVERY_DEFENSE),
    Experiment("switch", "a traitor whose policy keeps changing (D.1)", "", "switch", EVERY_DEFENSE),
    Experiment("multi", "two traitors (D.2)", "", "multi", EVERY_DEFENSE),
    Experiment("qmix", "the defenses on QMIX, with curves (D.3, figure 6)", CURVES, "swap", ON_QMIX),
    Experiment("partners", "beside earlier checkpoints, unranked (D.4)", "", "partners", EVERY_DEFENSE),
    Experiment("styles", "2, 6, 10 and 14 styles (D.5)", "", "swap", STYLES),
    Experiment("ablations", "DAAG+CAPE without each of six parts (D.6)", "", "swap", ABLATIONS),
    Experiment("time", "minutes of training for each defense (table 2)", "", "none", EVERY_DEFENSE),
    Experiment(
        "embeddings",
        "CAPE's embeddings by style, probe accuracy, and similarity to the pool (figure 3)",
        "experiments.figures:draw_embeddings",
        "swap",
        (Cell("daag-cape"),),
    ),
    Experiment(
        "parts",
        "whether predictor, encoder, evolved attackers and belief do their jobs",
        "experiments.parts:measure_parts",
        "none",
        PARTS,
    ),
    Experiment(
        "forgery",
        "the message defenses under forgery (DMAC's tables 1 and 2)",
        "",
        "heuristic,learned,pgd",
        TABLE_1,
        "messages",
    ),
    Experiment(
        "links",
        "how evenly links are used, with and without DMAC (its figure 5 and table 3)",
        "experiments.links:draw_links",
        "none",
        RETRAINED,
        "messages",
    ),
)
