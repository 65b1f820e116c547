"""`phones`, a user's CSV of devices, and clients that leave and return."""

import numpy as np
import pytest

from fedsiege.core.errors import InputError
from fedsiege.lab.config.identity import deciding_settings
from fedsiege.lab.config.loading import load_experiment

FLEET = "name,slowdown,bandwidth,available,absent\nold,40.5,2,30,90\nnew,10,,,\n"


def profile(*words):
    return load_experiment(None, [f"clients.profile{word}" for word in words]).clients.profile


def saved(tmp_path, text):
    (path := tmp_path / "fleet.csv").write_text(text)
    return f"={path}"


def test_phones_have_the_published_quantiles_and_span():
    devices = profile("=phones", ".slowdown=41", ".churn=0").fleet(10_000, (), 0).devices
    compute, links = np.transpose([(device.slowdown, device.bandwidth) for device in devices])

    assert np.quantile(compute, [0.1, 0.5, 0.9]) == pytest.approx([21, 41, 175], rel=0.05)
    assert np.quantile(links, [0.1, 0.5, 0.9]) == pytest.approx([1.8, 6.1, 32.5], rel=0.05)
    assert (compute.min(), compute.max()) == pytest.approx((12.2, 571), rel=0.005)


def test_phones_are_present_27_percent_of_the_time_from_the_start():
    presence = profile("=phones").fleet(3000, (), 0).presence
    for now in (0, 500, 20_000):
        presence.advance(now)
        assert presence.present.mean() == pytest.approx(0.27, abs=0.025)


def test_who_is_present_does_not_depend_on_when_anyone_looked():
    often, once = (profile("={available: 3, absent: 5}").fleet(50, (), 0).presence for _ in "ab")
    for now in range(1000):
        often.advance(now)
    once.advance(999)

    assert often.present.tolist() == once.present.tolist()
    assert often.until.tolist() == once.until.tolist()


def test_attackers_with_a_class_of_their_own_never_leave_and_move_nobody():
    theirs = profile("=phones", "={classes: {rig: {slowdown: 5}}, attackers: rig}")
    fleet, plain = theirs.fleet(4, [2], 0), profile("=phones").fleet(4, [2], 0)

    assert [fleet.presence.stays_s(client, 0) is None for client in range(4)] == [0, 0, 1, 0]
    assert fleet.devices[2].slowdown == 5 and fleet.devices[3] == plain.devices[3]


@pytest.mark.parametrize(
    "text",
    [FLEET, "Our fleet\n\n" + FLEET.title().replace(",", ";").replace(".", ",") + ";;;;\n"],
    ids=["clean", "spreadsheet"],
)
def test_client_i_has_row_i_and_a_blank_cell_takes_the_profiles_trait(tmp_path, text):
    fleet = profile(saved(tmp_path, text), ".bandwidth=9").fleet(2, (), 0)

    assert [(d.slowdown, d.bandwidth) for d in fleet.devices] == [(40.5, 2), (10, 9)]
    assert [fleet.presence.stays_s(client, 0) is None for client in range(2)] == [False, True]


def test_a_fleet_of_another_size_is_dealt_evenly(tmp_path):
    devices = profile(saved(tmp_path, FLEET)).fleet(10, (), 0).devices

    assert sorted(device.name for device in devices) == ["new"] * 5 + ["old"] * 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("slowdown,bandwith\n2,3\n", "unknown column 'bandwith'.*bandwidth"),
        ("speed\n2\n", "no column 'slowdown'"),
        ("slowdown\n2\n0.5\n", "line 3: slowdown: should be greater"),
        ("slowdown\n2\nfast\n", "line 3, column 'slowdown': 'fast' is not a number"),
        ("slowdown,delay\n-,-\n2,0\nn/a,1\n", "line 4: slowdown is blank"),
        ("slowdown,absent\n2,3\n", "line 2: available and absent go together"),
    ],
)
def test_a_faulty_fleet_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        profile(saved(tmp_path, text)).fleet(2, (), 0)


def test_an_edited_fleet_is_another_experiment(tmp_path):
    words = [f"clients.profile{saved(tmp_path, FLEET)}"]
    before = load_experiment(None, words)
    saved(tmp_path, "slowdown\n3\n")
    after = load_experiment(None, words)

    assert deciding_settings(before) != deciding_settings(after)
    assert before.timed and not after.timed
    with pytest.raises(InputError, match="has changed"):
        before.clients.profile.fleet(2, (), 0)
