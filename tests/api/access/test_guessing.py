import asyncio
import contextlib

import pytest

from tagwright.api.access.guessing import MAX_STRANGERS_AT_ONCE, Guesses, TooMany

ADA = "ada@example.com"


@pytest.fixture
async def ada(plant, visitors):
    await plant.start("name: Empty")
    return await visitors.signed_in("admin", ADA)


async def guess(visitor):
    return await visitor.request("POST", "/api/v1/login", {"email": ADA, "password": "a guess"})


async def test_guesses_side_by_side_are_rationed_and_a_wait_restores_a_try(plant, visitors, ada):
    guesser = await visitors.new()
    responses = await asyncio.gather(*(guess(guesser) for _ in range(12)))
    assert sorted(response.status for response in responses) == [401] * 5 + [429] * 7
    assert (await guess(guesser)).headers["Retry-After"] == "15"
    # Or the answer would still tell a right guess from a wrong one.
    assert "Try again in 15 s" in (await guesser.sign_in(ADA, status=429))["error"]
    await plant.advance(15)
    await guesser.sign_in(ADA)


async def test_a_guesser_shuts_out_no_known_browser_other_address_or_token(plant, visitors, ada):
    await ada.api("POST", "/logout")
    guesser = await visitors.signed_in("viewer")  # whose browser is known, but for another account
    assert [(await guess(guesser)).status for _ in range(6)][-2:] == [401, 429]
    await ada.sign_in(ADA)
    await (await visitors.new(source="127.0.0.2")).sign_in(ADA)
    await plant.api("GET", "/users")


async def test_a_known_browser_is_rationed_too(ada):
    assert [(await guess(ada)).status for _ in range(6)] == [401] * 5 + [429]


class Rig:
    """Addresses are only labels here: nothing is sent."""

    def __init__(self):
        self.now = 0.0
        self.guesses = Guesses(lambda: self.now)

    def is_heard(self, email, address, known_as=None):
        try:
            with self.guesses.attempt(email, address, known_as):
                raise ValueError("wrong password")
        except TooMany:
            return False
        except ValueError:
            return True


def test_one_address_cannot_try_a_password_on_every_account():
    rig = Rig()
    assert sum(rig.is_heard(f"{number}@example.com", "192.0.2.1") for number in range(100)) == 30


def test_many_addresses_together_are_rationed_and_the_machine_itself_stays_open():
    rig = Rig()
    assert sum(rig.is_heard(ADA, f"192.0.2.{number}") for number in range(200)) == 50
    assert rig.is_heard(ADA, "127.0.0.1")
    assert rig.is_heard(ADA, "192.0.2.201", known_as="a mark")


def test_an_hour_of_guessing_from_one_address_leaves_others_their_tries():
    rig, heard = Rig(), 0
    for rig.now in range(3600):
        heard += rig.is_heard(ADA, "192.0.2.1")
    assert heard == 5 + 3599 // 15
    assert rig.is_heard(ADA, "192.0.2.2")


def test_right_passwords_cost_nothing_and_a_crowd_keeps_out_no_known_browser():
    rig = Rig()
    for _ in range(100):
        with rig.guesses.attempt(ADA, "192.0.2.1", None):
            pass
    with contextlib.ExitStack() as crowd:
        for number in range(MAX_STRANGERS_AT_ONCE):
            crowd.enter_context(rig.guesses.attempt(ADA, f"192.0.2.{number}", None))
        assert not rig.is_heard(ADA, "192.0.2.99")
        assert rig.is_heard(ADA, "192.0.2.99", known_as="a mark")
    assert rig.is_heard(ADA, "192.0.2.99")
