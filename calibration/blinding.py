"""Hide judge scores from users who still have to label or rule on the items."""

from collections.abc import Iterable

from cases.exposures import record_item_exposures
from labeling.adjudication.disputes import find_disputed_item_ids
from labeling.selectors import find_open_item_ids
from projects.access import Access


def find_hidden_items(
    access: Access, item_ids: Iterable[int], reveal: bool = False, record: bool = True, error_ids: Iterable[int] = ()
) -> set[int]:
    """Return the `item_ids` whose judge scores must be hidden, and record exposure to the others.

    An item is hidden while the user has yet to label or rule on it, unless `reveal` is set. Pass `record=False` if no
    score will be shown. `error_ids` are items that show only judge errors, which do not count as an exposure.
    """
    shown_ids = set(item_ids)
    hidden_ids = (
        set() if reveal else find_open_item_ids(access.user, shown_ids) | find_disputed_item_ids(access, shown_ids)
    )
    if record:
        record_item_exposures(access, shown_ids - hidden_ids - set(error_ids))
    return hidden_ids
