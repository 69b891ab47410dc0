import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from wayside.core.assignment import assign


@given(st.integers(0, 10_000), st.floats(0.02, 0.6))
def test_sparse_assignment_is_worth_as_much_as_the_dense_optimum(seed, density):
    random = np.random.default_rng(seed)
    table = random.uniform(0.1, 1, (12, 9)) * (random.random((12, 9)) < density)
    left, right = table.nonzero()
    rows = assign(left, right, table[left, right])
    assert len(set(left[rows])) == len(set(right[rows])) == len(rows)
    assert np.isclose(table[left, right][rows].sum(), table[linear_sum_assignment(table, maximize=True)].sum())
