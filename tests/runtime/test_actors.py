import asyncio
import random
from itertools import pairwise

import pykka
import pytest

from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import Clock
from tagwright.runtime.dispatcher import Dispatcher
from tagwright.runtime.errors import OutcomeUnknown, Refusal, Unavailable
from tagwright.runtime.supervisor import Supervisor
from tagwright.runtime.topic import WAITING_LIMIT, Listener, Topic
from tagwright.runtime.virtual_clock import VirtualClock


class Probe(Actor):
    """Notes each message, and answers with what `react` gives."""

    mailbox_limit = 1000

    def __init__(self, supervisor, path, react=lambda message: message):
        super().__init__(supervisor, path)
        self.react = react
        self.seen, self.lost, self.starts, self.stops = [], [], [], []

    def on_start(self):
        self.starts.append(self.clock.monotonic())

    def on_stop(self):
        self.stops.append(self.mailbox.state)

    def on_receive(self, message):
        self.seen.append(message)
        if message == ("bug",):
            raise KeyError("oops")
        if message == ("refuse",):
            raise Refusal("no")
        return self.react(message)

    def on_dropped(self, message, reason):
        self.lost.append((message, reason))


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
async def supervisor(clock):
    supervisor = Supervisor(clock, Dispatcher(), strict=True)
    yield supervisor
    await supervisor.stop_all(1)


@pytest.fixture
async def actor(supervisor):
    return supervisor.start(Probe(supervisor, "probe/a"))


async def test_an_idle_actor_gets_a_message_at_once_but_none_overtakes_another(actor, clock):
    assert actor.mailbox.call(("first",)) == ("first",)
    actor.mailbox.post(("second",))
    actor.mailbox.tell(("third",))
    answer = actor.mailbox.call(("fourth",))
    assert actor.seen == [("first",)]
    assert await answer == ("fourth",)
    assert actor.seen == [("first",), ("second",), ("third",), ("fourth",)]
    assert (actor.mailbox.handled, actor.mailbox.waiting) == (4, 0)


@pytest.mark.parametrize("seed", range(10))
async def test_actors_that_send_to_each_other_keep_order_and_are_never_re_entered(supervisor, clock, seed):
    chance, sent, inside = random.Random(seed), [[] for _ in range(4)], set()

    def send(hops):
        to = chance.randrange(4)
        sent[to].append(message := ("hop", to, hops, len(sent[to])))
        mailbox = actors[to].mailbox
        chance.choice([mailbox.tell, mailbox.tell, mailbox.post, mailbox.call])(message)

    def react(message):
        _, me, hops, _ = message
        assert me not in inside
        inside.add(me)
        for _ in range(chance.randrange(3) if hops else 0):
            send(hops - 1)
        inside.remove(me)

    actors = [supervisor.start(Probe(supervisor, f"probe/{number}", react)) for number in range(4)]
    for _ in range(60):
        send(6)
        chance.choice(actors).mailbox.set_state(chance.choice(["running", "running", "suspended"]))
        if chance.random() < 0.3:
            await clock.advance(0)
    for actor in actors:
        actor.mailbox.set_state("running")
    await clock.advance(0)
    assert [actor.seen for actor in actors] == sent


async def test_no_message_is_handled_in_the_middle_of_a_start(supervisor, clock):
    class Eager(Probe):
        def on_start(self):
            self.tell_self(("early",))
            self.seen.append("started")

    actor = supervisor.start(Eager(supervisor, "probe/eager"))
    await clock.advance(0)
    assert actor.seen == ["started", ("early",)]


async def test_a_full_mailbox_drops_and_counts_all_but_what_is_urgent(actor, clock):
    for number in range(1002):
        actor.mailbox.post(("n", number))
    refused = actor.mailbox.ask(("asked",))
    actor.mailbox.post(("cancel",), urgent=True)
    actor.tell_self(("timer",))
    with pytest.raises(Unavailable, match="probe/a has a full mailbox"):
        await refused
    await clock.advance(0)
    assert actor.seen[999:] == [("n", 999), ("cancel",), ("timer",)]
    assert [message for message, _ in actor.lost] == [("n", 1000), ("n", 1001)]
    assert actor.mailbox.dropped == 3


async def test_an_ask_has_a_deadline_and_is_not_handled_after_it(actor, clock):
    actor.mailbox.set_state("suspended")
    answer = actor.mailbox.ask(("write",), 2)
    await clock.advance(1.999)
    assert not answer.done()
    await clock.advance(0.001)
    with pytest.raises(OutcomeUnknown, match="did not answer within 2 s"):
        await answer
    actor.mailbox.set_state("running")
    await clock.advance(0)
    assert (actor.seen, actor.mailbox.dropped) == ([], 1)


async def test_a_handler_may_answer_later_and_an_asker_that_gives_up_cancels_that(actor, clock):
    work = [asyncio.Future(), asyncio.Future()]
    actor.react = lambda message: work[message[1]]
    answers = [actor.mailbox.ask(("do", number)) for number in range(2)]
    await clock.advance(1)
    work[0].set_result("done")
    answers[1].cancel()
    await clock.advance(0)
    assert answers[0].result() == "done" and work[1].cancelled()


async def test_a_refusal_is_an_answer_and_no_bug(actor):
    with pytest.raises(Refusal, match=r"^no$"):
        actor.mailbox.call(("refuse",))
    with pytest.raises(Refusal, match=r"^no$"):
        await actor.mailbox.ask(("refuse",))
    assert actor.stops == []


async def test_a_stop_fails_what_waits_and_ends_the_actors_tasks(actor, supervisor, clock):
    task = supervisor.spawn(actor, clock.sleep(100))
    actor.mailbox.post(("told",))
    answer = actor.mailbox.ask(("asked",))
    actor.stop()
    with pytest.raises(Unavailable, match="is stopped"):
        await answer
    await clock.advance(0)
    assert (actor.seen, actor.lost) == ([], [(("told",), "probe/a is stopped")])
    assert task.cancelled() and not supervisor.actors


async def test_a_task_that_will_not_end_does_not_hold_up_the_stop(actor, supervisor, caplog):
    async def stubborn():
        try:
            await asyncio.Future()
        finally:
            await asyncio.Future()

    supervisor.spawn(actor, stubborn())
    await asyncio.sleep(0)
    await supervisor.stop_all(0.01)
    assert "probe/a did not stop" in caplog.text


async def test_strict_mode_gives_the_receiver_a_frozen_copy(actor):
    assert actor.mailbox.call(("data", {"a": [1]})) == ("data", {"a": (1,)})
    with pytest.raises(TypeError):
        actor.seen[0][1]["a"] = 2


@pytest.mark.has_bugs
@pytest.mark.parametrize("content", [object(), {1, 2}, len])
async def test_strict_mode_refuses_a_message_without_a_msgpack_form(actor, content):
    with pytest.raises(OutcomeUnknown):
        actor.mailbox.call(("data", content))
    assert actor.seen == []


async def test_pykkas_own_reference_tells_asks_and_stops(actor, clock):
    reference = actor.actor_ref
    assert isinstance(actor, pykka.Actor) and reference.is_alive()
    reference.tell(("told",))
    assert await reference.ask(("asked",), block=False) == ("asked",)
    assert actor.seen == [("told",), ("asked",)]

    actor.mailbox.set_state("suspended")
    unanswered = reference.ask(("asked",), block=False)
    await clock.advance(5)
    with pytest.raises(OutcomeUnknown):
        unanswered.get()

    assert reference.stop() is True
    assert actor.stops == ["stopped"] and not reference.is_alive()
    with pytest.raises(pykka.ActorDeadError):
        reference.tell(("late",))


@pytest.mark.has_bugs
async def test_a_bug_restarts_one_actor_whose_mail_waits_and_disturbs_no_other(actor, supervisor, clock):
    other, topic = supervisor.start(Probe(supervisor, "probe/b")), Topic(supervisor.dispatcher)
    topic.subscribe(actor.mailbox)
    topic.subscribe(other.mailbox)
    task = supervisor.spawn(actor, clock.sleep(100))
    actor.mailbox.tell(("bug",))
    for number in range(3):
        topic.publish(("n", number))
    await clock.advance(0.099)
    assert (actor.mailbox.state, actor.mailbox.waiting, len(other.seen)) == ("restarting", 3, 3)
    await clock.advance(0.001)
    assert actor.seen == [("bug",), *other.seen] and task.cancelled()
    assert (actor.starts, other.starts) == ([0, 0.1], [0])
    assert supervisor.actors["probe/a"] is actor
    assert supervisor.failures["probe/a"].last_error == "KeyError: 'oops'"


@pytest.mark.has_bugs
async def test_backoff_doubles_up_to_30_s_and_is_forgiven_after_a_quiet_minute(actor, clock):
    for _ in range(11):
        actor.mailbox.post(("bug",))
    await clock.advance(200)
    pauses = [round(later - earlier, 3) for earlier, later in pairwise(actor.starts)]
    assert pauses == [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30, 30]
    with pytest.raises(OutcomeUnknown, match="internal error"):
        await actor.mailbox.ask(("bug",))
    await clock.advance(1)
    assert actor.starts[-1] == 200.1


@pytest.mark.has_bugs
async def test_a_bug_in_a_task_counts_and_a_stop_during_the_backoff_is_final(actor, supervisor, clock):
    async def broken():
        raise KeyError("oops")

    supervisor.spawn(actor, broken())
    await clock.advance(0)
    actor.stop()
    await clock.advance(60)
    assert (actor.starts, actor.stops) == ([0], ["restarting", "stopped"])


@pytest.mark.has_bugs
async def test_a_listener_with_a_bug_costs_the_others_nothing(actor, supervisor, clock):
    topic = Topic(supervisor.dispatcher)
    topic.subscribe(Listener(lambda message: 1 / 0))
    topic.subscribe(actor.mailbox)
    topic.publish(("news",))
    await clock.advance(0)
    assert actor.seen == [("news",)]


async def test_a_topic_keeps_order_for_many_receivers_and_counts_what_it_drops(supervisor, clock):
    topic, heard = Topic(supervisor.dispatcher), [[] for _ in range(60)]
    topic.subscribe(Listener(heard[0].append))
    for number in range(WAITING_LIMIT + 2):
        if number == WAITING_LIMIT - 3:
            for each in heard[1:]:
                topic.subscribe(Listener(each.append))
        topic.publish(("n", number))
    assert heard[0] == []
    await clock.advance(0)
    assert heard[0] == [("n", number) for number in range(WAITING_LIMIT)]
    assert heard[1:] == [heard[0][-3:]] * 59
    assert topic.dropped == 2


async def test_an_endless_storm_starves_neither_timers_nor_other_actors():
    supervisor = Supervisor(Clock(), Dispatcher())
    storm = supervisor.start(Probe(supervisor, "probe/storm", lambda message: storm.mailbox.tell(message)))
    calm = supervisor.start(Probe(supervisor, "probe/calm"))
    for _ in range(500):
        storm.mailbox.post(("again",))
    for _ in range(3):
        before = storm.mailbox.handled
        await supervisor.clock.sleep(0.001)
        assert await calm.mailbox.ask(("ping",)) == ("ping",)
        assert storm.mailbox.handled > before
    await supervisor.stop_all(1)
