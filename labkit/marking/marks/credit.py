"""Which wrong answers earn partial credit."""

from labkit.marking.marks.results import KEPT_PER_SLIP, Mark

# A check names these before it has seen any result, so the rest of the answer may be wrong too.
_UNPROVEN = {
    "nothing returned",
    "wrong type",
    "signature changed",
    "raise left in",
    "layers not registered",
}


def share(name: str, mark: Mark) -> float:
    """The part of its points that a wrong answer keeps, if every fault in it is a named slip."""
    from labkit.checks import EXERCISES
    from labkit.checks.naming import SLIPS

    if mark.status != "wrong" or not mark.mistake or mark.mistake.startswith("fault in "):
        return 0
    slips = set(mark.mistake.split("; "))
    known = EXERCISES[name].mistakes if name in EXERCISES else ()
    crashes = {m.title for m in (*SLIPS, *known) if m.error and not m.variants}
    if slips & (crashes | _UNPROVEN) or mark.faults > len(slips):
        return 0
    return KEPT_PER_SLIP ** len(slips)
