"""Marks for tests and their classes, and how they decide where a test runs."""

from dataclasses import dataclass

ENGINES = ("bpf", "landlock")
# The first scope replaces the BPF programs, and most machines never have one. So scopes come late.
ORDER = ("first", None, "as the first scope", "with scopes", "last")
# The second guests of `make test-full` run the sandboxes' tests under those other programs.
SCOPES_FIRST = ("first", "as the first scope", None, "with scopes", "last")
# The tests in these places attach or detach the programs.
CHANGES_HOOKS = ("first", "as the first scope", "last")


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


def only_if(condition, reason):
    """Applies where the setting allows, as with HAS_NAMESPACES. Elsewhere it is as for only_on."""
    return (lambda test: test) if condition else marking("ruled_out", reason)


def slow_on(*engines):
    """On these engines it is left to `make test-full`."""
    assert set(engines) <= set(ENGINES), engines
    return marking("slow_on", engines)


def runs(place):
    """First in its guest if it needs the programs unloaded, last if it leaves them so."""
    assert place in ORDER, place
    return marking("runs", place)


slow = slow_on(*ENGINES)
# The default. It is for a method of a class that is marked slow.
quick = slow_on()
# It needs no true parallelism. Emulating one processor is cheaper.
one_cpu = marking("one_cpu", True)
# It meets hooks or Landlock rights that differ between kernels, so `make test` repeats it on each.
each_kernel = marking("each_kernel", True)
# Neither its control nor its failure can change the machine, so it may run outside a guest too.
native = marking("native", True)
# The default. It is for a method of a class that is marked @native.
guest_only = marking("native", False)
# `make test` repeats this native test in the container settings and the landlock engine's guests.
sampled = marking("sampled", True)


@dataclass(frozen=True)
class Share:
    """The tests of one guest or native run. Of the guests with as many processors, one is `main`."""

    engine: str
    cpus: int | None  # None takes the tests for any number.
    main: bool
    full: bool
    sample: bool  # Native runs have the other native tests.
    in_guest: bool

    def has(self, test):
        slow = is_slow(self.engine, test)
        if self.cpus not in (None, 1 if mark_of(test, "one_cpu") else 2) or (slow and not self.full):
            return False
        if self.sample and mark_of(test, "native"):
            return bool(mark_of(test, "sampled"))
        # These take minutes natively, and hours on an emulated processor.
        if slow and self.in_guest and self.engine == "landlock" and mark_of(test, "native") and not mark_of(test, "sampled"):
            return False
        return self.main or bool(mark_of(test, "each_kernel")) or (self.full and not slow)


def is_slow(engine, test):
    return engine in (mark_of(test, "slow_on") or ())


def why_not_on(engine, test):
    """The reason why the test does not apply to the engine in this setting, or None."""
    only, reason = mark_of(test, "only_on") or (engine, None)
    return mark_of(test, "ruled_out") if only == engine else reason
