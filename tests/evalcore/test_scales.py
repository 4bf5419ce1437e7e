import pytest

from evalcore.errors import InputError
from evalcore.rubric_spec import CriterionSpec
from evalcore.scales import SCALES


def parse_criterion(scale, levels):
    return CriterionSpec.parse({"id": "fit", "question": "Does it fit?", "scale": scale, "levels": levels})


@pytest.mark.parametrize(
    ("scale", "levels", "points", "direction"),
    [
        ("binary", ["no", "yes"], (0, 1), 1),
        ("ordinal", ["low", "2", "high"], (1, 2, 3), 1),
        ("ordinal", [5, 2.5, 0], (5, 2.5, 0), -1),
        ("ordinal", [0, "inf"], (1, 2), 1),
        ("nominal", ["good", "other", "bad"], (0, 1, 2), 1),
        ("pairwise", ["A", "Tie", "B"], (1, 0.5, 0), 1),
    ],
)
def test_scale_computes_the_points_of_its_levels(scale, levels, points, direction):
    criterion = parse_criterion(scale, levels)
    assert (criterion.points, criterion.direction) == (points, direction)


@pytest.mark.parametrize(
    ("scale", "levels", "message"),
    [
        ("binary", ["a", "b", "c"], "exactly two levels"),
        ("ordinal", [1, 3, 2], "go in order"),
        ("ordinal", ["1", "1.0"], "go in order"),
        ("pairwise", ["a", "tie"], "a, b and, optionally, tie"),
        ("interval", [1, 2], "field scale: Input should be 'binary', 'ordinal'"),
    ],
)
def test_scale_rejects_invalid_levels(scale, levels, message):
    with pytest.raises(InputError, match=message):
        parse_criterion(scale, levels)


@pytest.mark.parametrize("name", SCALES)
def test_scale_parses_to_its_instance_and_serializes_to_its_name(name):
    criterion = parse_criterion(name.upper(), ["a", "b"])
    assert criterion.scale is SCALES[name]
    assert type(dumped := criterion.model_dump(mode="json")["scale"]) is str and dumped == name
