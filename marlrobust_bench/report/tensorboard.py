"""Training curves as TensorBoard event files."""

from collections.abc import Sequence
from pathlib import Path

from marlrobust_bench.errors import UsageError
from marlrobust_bench.names import file_name
from marlrobust_bench.report.boards import Board


def write_events(boards: Sequence[Board], folder: Path) -> list[Path]:
    """One run for each team, named by its weights. A curve that is there already is left alone."""
    try:
        from tensorboard.summary import Writer
    except ImportError:
        raise UsageError("--tensorboard needs the 'tensorboard' extra: pip install '.[tensorboard]'") from None

    groups = (group for board in boards for entry in board.entries for group in entry.groups.values())
    for record in (record for group in groups for record in group.records):
        team = f"{record.defense} {record.comm} {record.backbone} seed{record.seed}"
        run = folder / file_name(f"{record.task} {record.budget}") / file_name(team, record.team.sha256[:8])
        curves = {"training": record.training_curve, "pool": record.pool_curve}
        for name, curve in curves.items():
            if curve and not (run / name).exists():
                writer = Writer(str(run / name))
                for point in curve:
                    writer.add_scalar(f"score/{name}", point.score, point.steps)
                writer.close()
    return [folder]
