from evalcore.schema import ResponseSchema


def test_response_schema_builds_its_validator_on_first_use():
    class Cell(ResponseSchema):
        name: str

    assert not Cell.__pydantic_complete__
    assert Cell(name="a").name == "a"
