from collections import Counter

import pytest
from sklearn.metrics import cohen_kappa_score

from evalcore.errors import InputError
from labeling.draws import DrawPick, record_draw
from labeling.models import Draw, Label, Queue
from rubrics.services import store_rubric
from rubrics.starters import load_starter_rubrics
from tests.labeling.support import API, QUALITY, RaterClient, build_pair_rows, make_queue


def parse_answer_number(text):
    return int(text.split()[1])


@pytest.fixture
def run(project, make_run):
    store_rubric(project, load_starter_rubrics()[QUALITY])
    rows = [
        {"case_id": f"c{n}", "input": "Ask", "output": f"Answer {n}", "category": "medical" if n < 8 else "shop"}
        for n in range(20)
    ]
    return make_run(outputs=rows)


def test_draw_records_method_seed_and_probabilities(api, run):
    response = api.post(f"{API}/queues/", {"runs": ["run"], "rubric": QUALITY, "size": 5, "seed": 7}).json()
    assert response["draw"] == {
        "method": "random",
        "seed": 7,
        "population": 20,
        "runs": ["run"],
        "drawn": 5,
        "added": 0,
    }
    draw = Draw.objects.get()
    assert set(draw.items.values_list("probability", flat=True)) == {0.25}
    assert set(draw.population_ids) == set(run.items.values_list("pk", flat=True))
    assert api.get(f"{API}/queues/").json()["results"][0]["items"] == 5


def test_draw_is_reproducible_and_covers_every_item(access, run):
    def draw_keys(seed):
        return frozenset(make_queue(access, run, size=10, seed=seed).items.values_list("item__key", flat=True))

    assert draw_keys(0) == draw_keys(0)
    draw_counts = Counter(key for seed in range(24) for key in draw_keys(seed))
    assert len(draw_counts) == 20
    assert 4 <= min(draw_counts.values()) <= max(draw_counts.values()) <= 20


def test_always_category_is_added_without_inclusion_probabilities(access, run):
    def get_probabilities(queue):
        return dict(queue.draw.items.values_list("item__key", "probability"))

    plain, with_category = (
        get_probabilities(make_queue(access, run, size=5)),
        make_queue(access, run, size=5, always_categories=["medical"]),
    )
    assert get_probabilities(with_category) == {f"c{n}": None for n in range(8)} | plain
    assert plain.keys() & {f"c{n}" for n in range(8)}


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [
        ({"runs": ["nowhere"]}, "no run named 'nowhere'"),
        ({"runs": ["run", "paired"]}, "cannot mix single outputs and pairs"),
        ({"runs": ["paired"]}, "pairwise criterion"),
        ({"rubric": "none"}, "no rubric named"),
        ({"size": 0}, "no items"),
        ({"always_categories": ["medicl"]}, "no output in 'medicl'"),
        ({"item_ids": [10**9]}, "no item with the id"),
        ({"gold": 1}, "needs a ruling"),
        ({"overlap": 30}, "overlap"),
    ],
)
def test_invalid_queue_request_stores_nothing(api, run, make_run, change, expected_text):
    make_run("paired", build_pair_rows(2))
    response = api.post(f"{API}/queues/", {"runs": ["run"], "rubric": QUALITY, "size": 5} | change)
    assert (response.status_code, expected_text in response.json()["error"]["message"]) == (400, True)
    assert not Draw.objects.exists()


def test_record_draw_rejects_another_projects_items(outsider, run):
    with pytest.raises(InputError, match="no item"):
        record_draw(outsider.project, [DrawPick(run.items.first().pk)], method="picked")


def test_queue_form_creates_a_queue_or_preserves_invalid_input(web, run):
    form = {"runs": "run", "rubric": QUALITY, "size": 10, "raters_per_item": 2, "overlap": 40, "name": "Week one"}
    response = web.post("/p/default/queues/new/", form | {"gold": 3})
    assert (response.status_code, "Week one" in response.text, "needs a ruling" in response.text) == (400, True, True)
    page = web.post("/p/default/queues/new/", form | {"gold": 0}, follow=True)
    assert "2 for 40% of the items" in page.text
    assert sorted(Queue.objects.get().items.values_list("slot_count", flat=True)) == [1] * 6 + [2] * 4


def test_rater_report_has_duration_agreement_and_leniency(access, api, member, run):
    queue = make_queue(access, run, raters_per_item=2)
    strict, kind = [n % 4 + 1 for n in range(20)], [n % 4 + 1 + n % 2 for n in range(20)]
    RaterClient(member("rater", "kind"), queue).label_all(lambda text: kind[parse_answer_number(text)], seconds=3)
    RaterClient(member("rater", "strict"), queue).label_all(lambda text: strict[parse_answer_number(text)], seconds=9)

    first, second = api.get(f"{API}/queues/{queue.pk}/raters/").json()["results"]
    assert (first["done"], first["remaining"], first["median_seconds"], second["median_seconds"]) == (20, 0, 3, 9)
    kappa = cohen_kappa_score(strict, kind, weights="quadratic", labels=[1, 2, 3, 4, 5])
    for report, leniency in ((first, 0.5), (second, -0.5)):
        tone = report["criteria"][1]
        assert (tone["agreement"]["value"], tone["agreement"]["n"]) == (pytest.approx(kappa), 20)
        assert tone["leniency"]["low"] < tone["leniency"]["value"] == leniency < tone["leniency"]["high"]


def test_gold_items_are_assigned_to_every_rater_and_scored(access, api, web, member, run, make_run):
    tone = access.project.criteria.get(key="tone")
    for item in make_run(
        "settled", [{"case_id": f"g{n}", "input": "Ask", "output": f"Gold {n}"} for n in range(4)]
    ).items.all():
        api.post(f"{API}/items/{item.pk}/rulings/{tone.pk}/", {"level": 5})
    queue = make_queue(access, run, size=2, gold=4)
    RaterClient(member("rater", "careful"), queue).label_all(lambda text: 5)
    RaterClient(member("rater", "hasty"), queue).label_all(lambda text: 5 if text == "Gold 0" else 1)

    careful, hasty = api.get(f"{API}/queues/{queue.pk}/raters/").json()["results"]
    assert (careful["gold"]["value"], hasty["gold"]["value"], hasty["gold"]["n"]) == (1, 0.25, 4)
    assert len(hasty["gold_misses"]) == 3
    assert queue.draw.items.count() == 2
    assert "Right on gold" in web.get(f"/p/default/queues/{queue.pk}/").text


def test_gold_sample_excludes_holdout_cases(access, api, run, make_run):
    cases = [{"id": "h", "input": "Ask", "split": "holdout"}]
    item = make_run("guarded", [{"case_id": "h", "output": "Secret"}], cases).items.get()
    item.rulings.create(criterion=access.project.criteria.get(key="tone"), score=5)

    with pytest.raises(InputError, match="only 0 dev items"):
        make_queue(access, run, size=2, gold=1)


def test_queue_update_adds_a_rater_to_a_finished_queue(access, api, member, run):
    queue = make_queue(access, run, size=5)
    first, second, third = (RaterClient(member("rater", name), queue) for name in ("first", "second", "third"))
    texts, url = first.label_all(), f"{API}/queues/{queue.pk}/"

    changed = api.patch(url, {"raters_per_item": 2}).json()

    assert (changed["places"], changed["filled_places"], changed["finished_items"]) == (10, 5, 0)
    assert (first.label_all(), second.label_all(), third.label_all()) == ([], texts, [])
    assert api.get(url).json()["finished_items"] == 5
    assert api.patch(url, {"raters_per_item": 1}).status_code == 400


def test_queue_form_defaults_to_two_raters_when_a_rater_is_invited(api, web, run):
    def get_default_after_inviting(role):
        api.post(f"{API}/invitations/", {"role": role})
        return web.get("/p/default/queues/new/").context["form"]["raters_per_item"].value()

    assert (get_default_after_inviting("viewer"), get_default_after_inviting("rater")) == (1, 2)


def test_unused_queue_is_deleted_with_its_draw(access, web, run):
    queue = make_queue(access, run)
    RaterClient(access, queue).lease_next()

    assert "Deleted the queue" in web.post(f"/p/default/queues/{queue.pk}/delete/", follow=True).text
    assert (Queue.objects.count(), Draw.objects.count()) == (0, 0)


def test_queue_deletion_preserves_labels_and_fully_answered_draws(access, api, run):
    before, worked = make_queue(access, run, size=3), make_queue(access, run, size=3)
    RaterClient(access, worked).label_all()
    after = make_queue(access, run)

    assert api.delete(f"{API}/queues/{worked.pk}/").status_code == 409
    for unused in (before, after):
        assert api.delete(f"{API}/queues/{unused.pk}/").status_code == 204
    assert set(Draw.objects.all()) == {before.draw, worked.draw}
    assert (Queue.objects.get(), Draw.objects.count(), Label.objects.count()) == (worked, 2, 12)


def test_queue_list_hides_closed_queues(access, web, run):
    queue = make_queue(access, run, name="Week one")
    web.post(f"/p/default/queues/{queue.pk}/", {"closed": "true"})

    assert "Week one" not in web.get("/p/default/queues/").text
    assert "Week one" in web.get("/p/default/queues/?closed=true").text


def test_label_view_counts_items_leased_to_others(access, web, member, run):
    queue = make_queue(access, run, size=2)
    RaterClient(member("rater"), queue).lease_batch(count=2)

    assert web.get("/label/?project=default").context["config"]["progress"]["with_others"] == 2
