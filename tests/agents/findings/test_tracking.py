from agents.findings.tracking import follow, recognise
from agents.reports.finding import Finding


def at(line, message="Too long (95 > 88)"):
    return Finding(tool="lint", rule="E501", path="a.py", line=line, message=message)


def test_of_two_alike_the_one_that_was_fixed_is_gone():
    old, new = ["long one", "long two"], ["long two"]
    assert follow([at(1), at(2)], [at(1)], lambda _: old, lambda _: new) == {at(2): at(1)}


def test_a_finding_survives_an_edit_that_does_not_mend_it():
    old, new = ["long one", "x", "long two"], ["a", "b", "short", "x", "long 2"]
    after = at(5, "Too long (90 > 88)")
    assert follow([at(1), at(3)], [after], lambda _: old, lambda _: new) == {at(3): after}


def test_a_finding_follows_its_code_to_another_place():
    old, new = ["long one", "x", "long two"], ["long two", "x", "short"]
    assert follow([at(1), at(3)], [at(1)], lambda _: old, lambda _: new) == {at(3): at(1)}


def test_a_stale_report_is_matched_to_the_nearest_finding():
    assert recognise([at(8)], [at(2), at(10), at(9, "Other")]) == {at(8): at(10)}
