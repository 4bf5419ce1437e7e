from django.http import QueryDict

from evalcore.schema import InputSchema
from evalcore.tabular.limits import check_storable


def parse_form_data[Schema: InputSchema](fields: QueryDict, schema: type[Schema]) -> Schema:
    """Validate form or query-string `fields` against the API's `schema`, ignoring blank and unknown fields."""
    values = {name: value for name, value in fields.items() if name in schema.model_fields and value != ""}
    check_storable(values)
    return schema.parse(values)
