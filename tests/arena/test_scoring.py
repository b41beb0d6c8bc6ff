import pytest
import torch
from support import CUES, THREATS, episodes, lively_team, maker

from marlrobust_bench import DivergenceError
from marlrobust_bench.arena.threats import Cut, Forge, Proposal
from marlrobust_bench.attacks.scripted import random_cuts, sign_flip
from marlrobust_bench.attacks.suites import MUTED


def test_short_episodes_count_no_more_than_long_ones():
    """Half of the episodes are short losses. Counting the first to finish would give about 20%."""
    assert episodes(CUES, count=4000).score(lively_team(CUES.spec)).win_rate == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("threat_name", THREATS)
def test_no_episode_depends_on_the_batch_size(threat_name):
    make_task = maker("traffic-easy")
    team, threat = lively_team(make_task.spec), THREATS[threat_name](make_task.spec)
    whole, split = (episodes(make_task, 24, batch).play(team, threat) for batch in (24, 7))
    assert len(whole["return"].unique()) > 12
    torch.testing.assert_close(whole, split, rtol=0, atol=0)


def test_an_outcome_holds_what_was_really_spent():
    make_task = maker("rendezvous")
    team, scoring = lively_team(make_task.spec), episodes(make_task, 20)
    forged, cut = scoring.score(team, Forge(sign_flip, 2)).spent, scoring.score(team, Cut(random_cuts, 0.25)).spent
    assert (forged.forged_links, forged.cut_links) == (pytest.approx(16 / 72), 0)
    assert (cut.forged_links, cut.cut_links) == (0, 0.25)
    assert scoring.score(team, MUTED).open_links == 0 < scoring.score(team).open_links < 1


def test_always_gas_gets_about_seven_cars_through():
    assert episodes(maker("traffic-easy"), 1000).reference_throughput() == pytest.approx(6.945, abs=0.2)
    assert episodes(maker("rendezvous")).reference_throughput() is None


def test_nan_gives_no_score():
    make_task = maker("rendezvous")
    broken = Forge(lambda scene, forgers: Proposal(forgers.honest[:, None] * torch.nan), 1)
    with pytest.raises(DivergenceError):
        episodes(make_task, 4).score(lively_team(make_task.spec), broken)
