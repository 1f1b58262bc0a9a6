import pytest

from bot.cli import main


@pytest.mark.slow
def test_the_demo_shows_a_merge_a_replay_and_a_verdict_even_without_bubblewrap(capsys, hide_bubblewrap):
    assert main(["demo"]) == 0
    shown = capsys.readouterr().out
    assert "The model is scripted" in shown
    assert "no bubblewrap" in shown
    repair, _, verdict = shown.partition("@remend verify")
    assert repair.count("Verified") == 2 and "The code singles out 4.25" in verdict
    assert shown.count("+    if not scores:") == 2
    assert "The mean to one decimal" in shown
