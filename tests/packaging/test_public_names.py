from tests.packaging.public_names import RECORD, public_names


def test_the_public_names_are_the_recorded_ones():
    recorded, found = set(RECORD.read_text().splitlines()), set(public_names())
    assert recorded - found == set(), "these are gone or changed, which breaks code that uses them"
    assert found - recorded == set(), (
        "to keep these for good: python -m tests.packaging.public_names"
    )
