import pytest

from apps.core.problems import Problem
from apps.core.schemas import check_input

ENDLESS, TEXT = "^(a|aa)+$", "a" * 80 + "!"


@pytest.mark.parametrize(
    ("schema", "value"),
    [({"pattern": ENDLESS}, TEXT), ({"patternProperties": {ENDLESS: {}}, "additionalProperties": False}, {TEXT: 1})],
)
def test_a_pattern_that_backtracks_is_cut_off(schema, value):
    with pytest.raises(Problem, match="takes too long"):
        check_input(schema, value)
