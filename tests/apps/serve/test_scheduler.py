"""Which requests share a batch. The translator is real, and can be blocked at the start of a call."""

from contextlib import closing

import pytest
import toy
from holding import BlockableTranslator

from hf_penalty_beam.apps.serve import scheduler
from hf_penalty_beam.apps.serve.directions import ServedDirection
from hf_penalty_beam.apps.serve.scheduler import Scheduler
from hf_penalty_beam.text.message import Message

MANY = [source for source, _ in toy.pairs(400, seed=3)]


@pytest.fixture
def held(translator):
    return BlockableTranslator(translator)


@pytest.fixture
def submit(held):
    direction = ServedDirection(held.translator, ("en", "zh"))
    with closing(Scheduler()) as one:
        yield lambda *texts, more=0: one.submit(direction, list(map(Message, texts)), more)
        held.release()


def texts(future):
    return [one.text for one in future.result(30)]


def test_requests_that_wait_share_a_batch(submit, held, translator):
    with held.blocked(lambda: submit("cat.")):
        futures = [submit(source) for source in MANY[:32]]
    assert [texts(future)[0] for future in futures] == translator(MANY[:32])
    assert list(map(len, held.calls)) == [1, 32]


def test_a_short_request_preempts_a_large_one(submit, held, translator):
    with held.blocked(lambda: submit(*MANY)) as large:
        short = submit("house house.")
    assert texts(large) == translator(MANY)
    assert short.done()
    assert held.calls[1] == ["house house."]
    assert len(held.calls) > 4


def test_a_short_request_preempts_one_long_text(submit, held, translator):
    done = []
    with held.blocked(lambda: submit(" ".join(MANY))) as large:
        short = submit("dog.")
        short.add_done_callback(lambda _: done.append(held.pauses))
    assert texts(large) == [translator(" ".join(MANY))]
    assert texts(short) == ["小狗。"]
    assert done[0] <= 6 < held.pauses  # The short one pauses after its own few steps too.


@pytest.mark.parametrize(
    ("other", "patience", "preempts"),
    [("dog.", 99, True), ("dog. " * 250, 99, False), ("dog. " * 250, 0, True)],
    ids=["short", "longer", "longer and kept waiting"],
)
def test_which_requests_preempt_a_small_but_slow_one(
    submit, held, monkeypatch, other, patience, preempts
):
    monkeypatch.setattr(scheduler, "_PREEMPT_AFTER_SECONDS", patience)
    done = []
    with held.blocked(lambda: submit("cat sees dog. " * 80, more=10)) as slow:
        submit(other).add_done_callback(lambda _: done.append(slow.done()))
    assert len(slow.result(30)[0].alternatives) > 4
    texts(submit(other))
    assert done == [not preempts]


def test_short_requests_do_not_starve_a_large_one(submit, held):
    with held.blocked(lambda: submit("7")):
        large = submit("8 " * 400, "7 " * 400)
        # From now on, each batch brings enough new requests to fill the next.
        held.before_call = lambda: large.done() or [submit("7") for _ in range(100)]
    assert len(texts(large)) == 2


def test_only_the_request_that_causes_an_error_fails(submit, held):
    with held.blocked(lambda: submit("cat.")):
        good, bad = submit("dog."), submit("boom")
    assert texts(good) == ["小狗。"]
    assert isinstance(bad.exception(30), RuntimeError)


@pytest.mark.parametrize("large", [MANY, [" ".join(MANY)]])
def test_a_cancelled_request_is_dropped(submit, held, large):
    with held.blocked(lambda: submit(*large)) as future:
        future.cancel()
    assert texts(submit("dog.")) == ["小狗。"]
    assert len(held.calls) == 2
    assert held.pauses <= 6  # Those of the short one, and the first of the large one.
