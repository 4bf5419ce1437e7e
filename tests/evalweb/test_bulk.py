from cases.models import Case, Dataset
from evalweb.bulk import insert_rows


def test_insert_rows_applies_defaults_and_preserves_json_key_order(project):
    dataset = Dataset.objects.create(project=project, name="d")
    rows = [(dataset.id, str(number), True, {"z": "é\t\\", "a": number}, None) for number in range(2500)]

    insert_rows(Case, ["dataset_id", "key", "audit", "brief", "constraints"], rows)

    last = Case.objects.latest("id")
    assert Case.objects.count() == 2500
    assert list(last.brief.items()) == [("z", "é\t\\"), ("a", 2499)]
    assert (last.constraints, last.assertions, last.split) == (None, [], "dev")
    assert Case.objects.filter(constraints__isnull=True).count() == 2500


def test_ordered_json_field_preserves_key_order(project):
    dataset = Dataset.objects.create(project=project, name="d")
    dataset.cases.create(key="k", audit=False, brief={"zz": 1, "a": 2})

    assert list(Case.objects.get(constraints__isnull=True).brief) == ["zz", "a"]
