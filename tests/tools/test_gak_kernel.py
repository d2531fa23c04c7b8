import numpy as np
import pytest
from numpy.testing import assert_allclose

import softwarp as sw


@pytest.mark.parametrize("sigma", [0.5, 3.0])
def test_the_gram_matrix_of_a_ragged_data_set_is_that_of_tslearn(ragged, sigma):
    from tslearn.metrics import gak

    gram = np.exp(-sw.cdist([series / sigma for series in ragged], metric="gak", divergence=True))
    assert_allclose(gram, [[gak(x, y, sigma) for y in ragged] for x in ragged], rtol=1e-11)
    assert np.linalg.eigvalsh(gram).min() > 0
