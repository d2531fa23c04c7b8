"""dtaidistance returns the root of a sum of squares, into which it puts its penalty squared."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softwarp as sw


@pytest.fixture(scope="module")
def dtw():
    from dtaidistance import dtw

    return dtw


@pytest.fixture(scope="module")
def subsequence_alignment():
    from dtaidistance.subsequence.dtw import subsequence_alignment

    return subsequence_alignment


@pytest.mark.parametrize("use_c", [False, True])
@pytest.mark.parametrize("penalty", [0, 0.7])
@pytest.mark.parametrize("psi", [0, 1, 4, (3, 0, 0, 0), (0, 3, 0, 0), (0, 0, 3, 0), (1, 2, 3, 4)])
def test_psi_is_slack(dtw, rng, psi, penalty, use_c):
    x_begin, x_end, y_begin, y_end = np.broadcast_to(psi, 4)
    options = {"x_slack": (x_begin, x_end), "y_slack": (y_begin, y_end), "warp_penalty": penalty**2}
    for n, m in (12, 12), (9, 20), (20, 9):
        x, y = rng.normal(size=n), rng.normal(size=m)
        theirs = dtw.distance(x, y, psi=psi, penalty=penalty, use_c=use_c)
        assert sw.soft_dtw(x, y, gamma=0, **options) == pytest.approx(theirs**2, rel=1e-12)


@pytest.mark.parametrize("penalty", [0, 0.1, 1])
@pytest.mark.parametrize("channels", [(), (3,)], ids=str)
def test_its_matching_function_is_the_root_of_the_profile_per_step(
    subsequence_alignment, rng, penalty, channels
):
    query, series = rng.normal(size=(10, *channels)), rng.normal(size=(2500, *channels))
    theirs = subsequence_alignment(query, series, penalty=penalty, use_c=True)
    found = sw.search(query, series, warp_penalty=penalty**2)
    assert_allclose(np.sqrt(found.profile) / len(query), theirs.matching_function(), rtol=1e-12)
    assert found.end[0] - 1 == theirs.best_match().idx


def test_the_best_matches_agree_where_they_lie_apart(subsequence_alignment, rng):
    def wave(steps):
        return 3 + 2 * np.sin(np.linspace(0, 7, steps))

    series = rng.normal(size=1500) / 10
    for begin, steps in (100, 20), (600, 31), (1030, 14), (1400, 25):
        series[begin : begin + steps] += wave(steps)
    theirs = subsequence_alignment(wave(20), series, penalty=0, use_c=True).kbest_matches(4)
    found = sw.search(wave(20), series, 4)
    assert_array_equal(np.c_[found.begin, found.end - 1], [match.segment for match in theirs])


def test_its_matches_may_share_a_step_and_ours_may_not(subsequence_alignment):
    query, series = np.array([0.0, 5, 0]), np.array([9.0, 0, 5, 0, 5, 0, 9])
    theirs = subsequence_alignment(query, series, penalty=0, use_c=True).kbest_matches(2)
    assert [match.segment for match in theirs] == [[1, 3], [3, 5]]
    found = sw.search(query, series, 2)
    assert (found.begin[0], found.end[0]) == (1, 4)
    assert found.value[1] > 0
