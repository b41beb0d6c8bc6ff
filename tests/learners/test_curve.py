from support import CUES

from marlrobust_bench.learners.curve import Curve


def test_a_point_waits_for_enough_of_the_teams_own_steps_and_for_an_episode_to_end():
    curve = Curve(every=100)
    for steps, tally in ((5000, [60, 1, 0, 0]), (5060, [60, 0, 0, 0]), (5120, [60, 3, 3, 0]), (5180, [60, 9, 0, 0])):
        curve.add(tally, steps, CUES.spec)
    assert [(point.steps, point.score) for point in curve.points] == [(5120, 75)]
