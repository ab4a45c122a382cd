"""Deciding who on the roster a set of files is from. Where the clues disagree, nobody is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from labkit.marking.submissions.platforms import Sender
from labkit.marking.submissions.roster import Person, Roster, words
from labkit.marking.submissions.uploads import Upload, stem


class Owners(NamedTuple):
    """The people whom files are from or, if that is not ``certain``, could be from."""

    people: set[Person]
    certain: bool


def owners_by_name(roster: Roster, name: str, files: Sequence[Upload]) -> Owners:
    """Go by the name of a folder or file, unless a notebook's own name contradicts it.

    In a group assignment, a member's files are the whole group's.
    """
    clues = _clues(roster, name)
    for file in files:
        # A folder that the instructor gave, such as late/, need not bear anybody's name.
        if file.is_work and (clues or name == stem(file.parts[file.given - 1])):
            clues += _clues(roster, stem(file.parts[-1]))
    people, certain = _agreed(clues)
    groups = {person.group for person in people if person.group}
    return Owners(people | {p for p in roster.people if p.group in groups}, certain)


def owners_by_sender(roster: Roster, sender: Sender, platform: str) -> Owners:
    """Go by what the platform says."""
    if sender.members:
        team = [_agreed([roster.with_name(n), roster.with_id(key)]) for n, key in sender.members]
        return Owners(set().union(*(m.people for m in team)), all(m.certain for m in team))
    named = roster.with_name(sender.name)
    numbered = roster.with_id(sender.id)
    if platform != roster.kind:  # its numbers may mean nothing on this roster
        numbered = {person for person in numbered if person in named or not person.name}
        by_user_name = roster.with_id(sender.name)
        return _agreed([named, by_user_name, numbered if platform != "moodle" else set()])

    numbered = {person for person in numbered if person.id == sender.id}
    joined = "".join(words(re.sub(r"amp;|[lg]t;", "", sender.name)))  # Moodle's R&D is Ramp;D
    group = {p for p in roster.people if p.group and "".join(words(p.group)) == joined}
    if platform == "canvas":  # a group's files have its name, and the ID of one member
        groups = {person.group for person in numbered & group}
        return Owners({p for p in group if p.group in groups} or numbered, bool(numbered))
    if group:  # in Moodle they have the group's own number, which is not on the worksheet
        return Owners(group, len({person.group for person in group}) == 1)
    # With names hidden, they are all "Participant". Before 4.1, the group's name came first.
    agreeing = {p for p in numbered if p in named or joined.endswith("".join(words(p.name)))}
    found = numbered if sender.name == "Participant" else agreeing
    return Owners(found or named, bool(found))


def _clues(roster: Roster, text: str) -> list[set[Person]]:
    """Return whom ``text`` could mean: taken as a name, as an ID, and by each ID in it."""
    parts = words(text)
    # A short word, or one of letters only, could be a lab's number, a year or a topic.
    inside = [roster.with_id(word) for word in parts if len(word) >= 5 and not word.isalpha()]
    clues = [roster.with_name(text), roster.with_id(text), *inside]
    if any(inside):  # it may be mistyped, so a full name beside it must agree
        clues.append({p for p in roster.people if " " in p.name and {*words(p.name)} <= {*parts}})
    return list(filter(None, clues))


def _agreed(clues: Sequence[set[Person]]) -> Owners:
    clues = [clue for clue in clues if clue] or [set()]
    common = set.intersection(*clues)
    return Owners(common, True) if len(common) == 1 else Owners(set.union(*clues), False)
