import pytest

from annotate.web.tags import figure


@pytest.mark.parametrize(
    ("measure", "shown"),
    [
        ("accuracy", "87.6%"),
        ("Weighted recall", "87.6%"),
        ("sensitivity at one false alarm per image", "87.6%"),
        ("clicks to 0.90 IoU", "0.88"),
        ("stone Dice", "0.876"),
        ("precision marker Dice", "0.876"),
        ("Weighted AUC", "0.876"),
    ],
)
def test_a_figure_is_written_as_its_measure_calls_for(measure, shown):
    assert figure(0.8764, measure) == shown
