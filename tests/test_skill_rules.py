"""Properties of the reader and the lifecycle."""

import asyncio
import posixpath
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from forgeworks.core.errors import Problem
from forgeworks.knowledge.skills import lifecycle
from forgeworks.knowledge.skills.lifecycle import Step, signed
from forgeworks.knowledge.skills.reading.bundles import Bundle, File, bundle_of
from forgeworks.knowledge.skills.reading.manifest import NAME, Requirements, read_manifest
from forgeworks.knowledge.skills.reading.trees import Entry, Tree
from forgeworks.knowledge.skills.skill import Skill, State
from tests.support.skills import manifest

NAMES = st.from_regex(r"[a-z][a-z0-9.-]{0,20}[a-z]", fullmatch=True)
WORDS = st.lists(st.text("abcçãé日本019", min_size=1, max_size=8), min_size=1, max_size=6)
HEADER_PIECES = st.sampled_from(
    [
        *(
            "name: ",
            "description: ",
            "metadata:",
            "requires:",
            "permissions: ",
            "bins: ",
            "triggers: ",
            "os: ",
        ),
        *(
            "\n",
            "\n  ",
            "\n- ",
            "\t",
            "{",
            "}",
            "[",
            "]",
            ",",
            ": ",
            '"',
            "'",
            "|",
            "&a ",
            "*a",
            "? ",
            "#",
            "x",
            "../",
        ),
        *(
            "!!python/name:os.system ",
            '"\\ud800"',
            '"\\UFFFFFFFF"',
            "\0",
            "\n---\n",
            "\n<<<<<<< ours\n",
            "[" * 2_000,
        ),
    ]
)


@given(
    st.binary() | st.lists(HEADER_PIECES).map(lambda parts: f"---\n{''.join(parts)}\n---\n".encode()),
    st.text(),
)
def test_any_file_gives_a_skill_that_can_be_named_and_stored(content, folder):
    bundle = Bundle(folder, (File("SKILL.md", content),))
    skill = new_skill(bundle)

    assert NAME.fullmatch(skill.name) and skill.description.isprintable()
    assert Skill.model_validate_json(skill.model_dump_json()) == skill


@given(
    NAMES,
    WORDS.map(" ".join) | WORDS.map(": ".join),
    st.lists(NAMES, unique=True, max_size=3),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_line_ends_marks_and_unquoted_colons_lose_nothing(
    name, description, programs, line_end, encoding, inline
):
    extra = {"metadata": {"vendor": {"requires": {"bins": programs}}}}
    header = f"metadata: {extra['metadata']}\n" if inline else yaml.safe_dump(extra)
    text = manifest(name, "Body\n\n---\n\nname: other", description, f"permissions: a.read, b.read\n{header}")

    read = read_manifest(text.replace("\n", line_end).encode(encoding), "folder")

    assert (read.name, read.description, read.permissions) == (name, description, ("a.read", "b.read"))
    assert read.requires == Requirements(programs=programs)


@pytest.mark.parametrize(
    ("content", "name", "description"),
    [
        (
            b"---\nname: a\n<<<<<<< ours\ndescription: Old\n=======\ndescription: New\n>>>>>>> theirs\n---\n",
            "a",
            "New",
        ),
        (b'---\nname: a\ndescription: >\n  Two\n  lines\nmetadata: {"broken": [}\n---\n', "a", "Two lines"),
        (
            b"---\nname: My Skill!\ndescription: Use when: one\n  and: two\n---",
            "my-skill",
            "Use when: one and: two",
        ),
        (b"---\nname: 2024\ndescription: no\n---\n", "2024", "no"),
        ("---\ndescription: Revisão\n---\n".encode("cp1252"), "folder", "Revisão"),
        (b"", "folder", ""),
    ],
)
def test_files_found_in_the_wild(content, name, description):
    read = read_manifest(content, "folder")
    assert (read.name, read.description) == (name, description)


PATHS = st.lists(st.sampled_from(["a", "b", "..", ".", "", "SKILL.md", "\n"]), min_size=1, max_size=3).map(
    "/".join
)


@given(st.dictionaries(PATHS, st.tuples(st.sampled_from(["file", "link", "other"]), PATHS), max_size=8))
def test_whatever_its_entries_a_bundle_holds_only_its_own_files_at_safe_paths(layout):
    layout |= {"SKILL.md": ("file", "text")}
    entries = {path: Entry(kind, path) for path, (kind, _target) in layout.items()}

    async def read(wanted):
        return [
            (layout[each.handle][1] if each.kind == "link" else f"file {each.handle}").encode()
            for each in wanted
        ]

    bundle = asyncio.run(bundle_of(Tree(read, {"skill": entries}), "skill"))

    paths = [file.path for file in bundle.files]
    assert len(paths) + len(bundle.omitted) == len(layout)
    assert all(file.content.startswith(b"file ") for file in bundle.files)
    assert all(posixpath.normpath(f"/skill/{path}") == f"/skill/{path}" for path in paths)
    assert not any(inner.startswith(f"{outer}/") for inner in paths for outer in paths)


FILES = st.dictionaries(
    st.sampled_from(["a", "ab", "b"]), st.tuples(st.sampled_from([b"", b"b"]), st.booleans())
)


@given(FILES, FILES)
def test_digests_are_equal_exactly_when_the_files_are(one, other):
    first, second = (
        Bundle("x", tuple(File(path, *rest) for path, rest in each.items())) for each in (one, other)
    )
    assert (first.digest == second.digest) == (one == other)


def new_skill(bundle):
    return Skill(key="house:x", source="house", decided=signed("Sync"), **lifecycle.described_by(bundle))


EDITIONS = [
    Bundle("x", (File("SKILL.md", manifest("x", header=f"permissions: {declared}\n").encode()),))
    for declared in ("a", "a b", "b")
]
MOVES = st.lists(st.sampled_from([*Step, Step.APPROVE, *EDITIONS, "use", "a", "b"]), min_size=10, max_size=40)


def moved(skill, move):
    with suppress(Problem):
        if isinstance(move, Step):
            return lifecycle.after(skill, move, signed("admin"))
        if isinstance(move, Bundle):
            return lifecycle.with_content(skill, move, signed("Sync"))
        return lifecycle.used(skill) if move == "use" else lifecycle.with_grant(skill, move, held=True)
    return skill


@given(MOVES)
def test_no_sequence_of_moves_trusts_content_that_nobody_approved(moves):
    skill, approved, blocked = new_skill(EDITIONS[0]), None, False
    for move in moves:
        before, skill = skill, moved(skill, move)
        edited = skill.digest != before.digest
        blocked = move is Step.BLOCK or (blocked and move is not Step.UNBLOCK)
        approved = None if edited or blocked else skill.digest if move is Step.APPROVE else approved

        assert (skill.state is State.BLOCKED) == blocked
        assert not skill.is_approved or skill.digest == approved
        assert not edited or (skill.state in (State.DISCOVERED, State.BLOCKED) and skill.granted == ())
        assert set(skill.granted) <= set(skill.declared)
        assert skill.state is not State.ACTIVE or skill.uses > 0
    assert skill.uses == moves.count("use")
