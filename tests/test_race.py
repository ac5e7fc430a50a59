import pytest

from benchmarks.peers.race import race_commands


def printing(number):
    return ("echo", number), float


def test_a_peer_is_timed_only_if_it_agrees():
    outcome = race_commands({"edgenir": printing(17.2), "peer": printing(17.20001)})
    assert outcome.fastest == "peer" and outcome.ratio > 0
    for wrong in (17.3, "nan"):
        with pytest.raises(AssertionError, match="peer"):
            race_commands({"edgenir": printing(17.2), "peer": printing(wrong)})
