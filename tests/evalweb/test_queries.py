from evalweb.queries import fetch_rows, iter_raw_rows
from projects.models import Project


def test_fetch_rows_binds_named_parameters(project):
    sql = "SELECT id FROM projects_project WHERE slug = %(slug)s"
    assert fetch_rows(sql, slug="default") == [(project.pk,)]
    assert fetch_rows(sql, slug="default' OR 1=1 --") == []


def test_iter_raw_rows_yields_nothing_when_the_filter_is_empty(project):
    slugs = Project.objects.values_list("slug")
    assert (list(iter_raw_rows(slugs)), list(iter_raw_rows(slugs.filter(pk__in=[])))) == ([("default",)], [])
