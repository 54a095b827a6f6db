"""Marks for tests and their classes, and how they decide which guest runs a test."""

from dataclasses import dataclass

ENGINES = ("bpf", "landlock")
ORDER = ("first", None, "last")


def marking(name, value):
    def mark(test):
        setattr(test, name, value)
        return test

    return mark


def mark_of(test, name):
    """The method's mark, else its class's, else None."""
    return getattr(getattr(test, test._testMethodName), name, getattr(test, name, None))


def only_on(engine, reason):
    """Applies to one engine. On the other it is reported, and neither run nor counted."""
    assert engine in ENGINES, engine
    return marking("only_on", (engine, reason))


def slow_on(*engines):
    """On these engines it is left to `make test-full`."""
    assert set(engines) <= set(ENGINES), engines
    return marking("slow_on", engines)


def runs(place):
    """First in its guest if it needs the programs unloaded, last if it leaves them so."""
    assert place in ORDER, place
    return marking("runs", place)


slow = slow_on(*ENGINES)
# It needs no true parallelism. Emulating one processor is cheaper.
one_cpu = marking("one_cpu", True)
# It meets hooks or Landlock rights that differ between kernels, so `make test` repeats it on each.
each_kernel = marking("each_kernel", True)


@dataclass(frozen=True)
class Share:
    """One guest's tests. Of the guests with as many processors, exactly one is `main`."""

    engine: str
    one_cpu: bool
    main: bool
    full: bool

    def has(self, test):
        is_slow = self.engine in (mark_of(test, "slow_on") or ())
        if bool(mark_of(test, "one_cpu")) != self.one_cpu or (is_slow and not self.full):
            return False
        return self.main or bool(mark_of(test, "each_kernel")) or (self.full and not is_slow)


def why_not_on(engine, test):
    """The reason why the test does not apply to the engine, or None."""
    only, reason = mark_of(test, "only_on") or (engine, None)
    return None if only == engine else reason
