from tests.evalsite.interface.snapshot import SNAPSHOT_PATH, collect_interface, split_members


def test_interface_contains_every_released_name(db):
    released = split_members(SNAPSHOT_PATH.read_text(encoding="utf-8").splitlines())

    assert len(released) > 1000
    assert sorted(released - split_members(collect_interface())) == []
