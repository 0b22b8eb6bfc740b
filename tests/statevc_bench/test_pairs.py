import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import VOICES, rows, save_clip

from statevc.io.errors import UserError
from statevc_bench.corpora.librispeech import DEMO, Demo, LibriSpeech
from statevc_bench.corpora.pairs import Utterance, digest, make_pairs, quick_set
from statevc_bench.corpora.recordings import Recording, reference_of
from statevc_bench.scores.text import edits

PROTOCOL_SHA256 = "5810f9b2c10a79439bfa86bd6e2b0c0fc9e52dcd5fd07370f6b85fbc84be95df"
QUICK_SHA256 = "7b014ec93d1f023610a357a86bbe9406aa0a5ed6ce1dce4d5c573f705324d638"


@pytest.fixture(scope="module")
def pairs(shared):
    return LibriSpeech(root=shared / "data/LibriSpeech").pairs(0, Path())


def test_the_subset_gives_the_protocols_pairs(pairs):
    assert digest(pairs) == PROTOCOL_SHA256
    assert pairs[0].name == "260-123286-0030_to_2300-131720-0008"
    assert pairs[9].name == "7021-79740-0010_to_672-122797-0040"
    sources = {pair.source for pair in pairs}
    assert sum(len(source.text.split()) for source in sources) == 4653
    assert Counter(source.sex for source in sources) == {"F": 100, "M": 100}
    assert all(
        p.real_target in sources and p.real_target.speaker == p.reference.speaker for p in pairs
    )


def test_the_full_corpus_gives_the_same_pairs(pairs, shared):
    samples = {
        r["utterance"]: int(r["samples"]) for r in rows(shared / "data/test-clean-index.tsv")
    }
    corpus = [Utterance(id, id.split("-")[0], Path(id)) for id in samples]
    full, other = (
        make_pairs(corpus, seed, seconds=lambda p: samples[p.name] / 16_000) for seed in (0, 1)
    )
    assert [pair.name for pair in full] == [pair.name for pair in pairs]
    assert (len(other), digest(other) == PROTOCOL_SHA256) == (7800, False)


@pytest.mark.parametrize(
    ("durations", "chosen"), [([4.9, 10.0, 7], 1), ([5.0, 7, 7], 0), ([3, 10.5, 4], 1)]
)
def test_the_reference_is_the_first_in_range_or_the_closest(durations, chosen):
    corpus = [Utterance(f"{s}{i}", s, Path(f"{s}{i}")) for s in "ab" for i in range(8)]
    first = make_pairs(corpus, seconds=lambda _: 7)[0]
    rest = [first.reference, *first.spare]
    lengths = {u.path: seconds for u, seconds in zip(rest, durations, strict=True)}
    assert (
        make_pairs(corpus, seconds=lambda path: lengths.get(path, 7))[0].reference == rest[chosen]
    )


def test_the_quick_set_is_balanced_and_so_are_its_first_100_and_200_pairs(pairs):
    def times(items):
        return set(Counter(items).values())

    quick = quick_set(pairs, 0)
    assert set(quick) < set(pairs)
    assert digest(quick) == QUICK_SHA256
    assert len({(p.source.speaker, p.reference.speaker) for p in quick}) == len(quick) == 400
    for count, source, reference in ((100, {1}, {2, 3}), (200, {1}, {5}), (400, {2}, {10})):
        first = quick[:count]
        assert times(p.source for p in first) == source
        assert times(p.reference for p in first) == reference
        assert times(u.speaker for p in first for u in (p.source, p.reference)) == {count // 20}


@pytest.mark.parametrize("speakers", [11, 12, 25])
def test_another_corpus_gets_ten_quick_pairs_per_speaker(speakers):
    corpus = [
        Utterance(f"{s}-{i}", str(s), Path()) for s in range(speakers) for i in range(2 + s % 7)
    ]
    quick = quick_set(make_pairs(corpus, 3, seconds=lambda _: 7), 3)
    assert len({(p.source.speaker, p.reference.speaker) for p in quick}) == 10 * speakers
    assert set(Counter(p.reference for p in quick).values()) == {10}


def test_a_full_run_reuses_the_quick_sets_work(bench, tmp_path):
    for speaker in range(11):
        for number in range(2):
            path = tmp_path / f"corpus/{speaker}/{speaker}-{number}.wav"
            save_clip(path, VOICES[number], seconds=0.501 + speaker / 100)
    run = "data=speakers", f"data.path={tmp_path / 'corpus'}", "judge.language=en", "audio.keep=0"
    quick = bench(*run, "pairs.set=quick", "pairs.limit=1")
    assert quick.record["pairs"].items() >= {"set": "quick", "count": 1, "of": 110}.items()
    assert f"{quick.record['clips']['computed']} stored" in bench(*run, "dry_run=true").out


def test_a_corpus_without_a_quick_set_is_refused(bench):
    assert "at least 11 speakers, and the corpus has 3" in bench("pairs.set=quick").err
    assert "use pairs.limit" in bench("pairs.set=quick", "data=manifest", "data.path=a.tsv").err


def test_a_longer_reference_continues_the_fixed_one():
    pair = Demo().pairs(0, Path())[0]
    fixed, long = Recording.of(pair.reference).read(), reference_of(pair, 30).read()
    assert len(long) == 30 * 16_000
    assert np.array_equal(long[: len(fixed)], fixed)
    assert np.array_equal(reference_of(pair, 2).read(), fixed[:32_000])
    with pytest.raises(UserError, match=r"has only .* s of speech for a reference of 90 s"):
        reference_of(pair, 90)


def test_a_damaged_corpus_never_gives_other_pairs_silently(tmp_path):
    shutil.copytree(DEMO / "test", tmp_path / "test")
    corpus = LibriSpeech("test", root=tmp_path)
    before = corpus.pairs(0, tmp_path)
    before[0].source.path.unlink()
    before[0].reference.path.write_text("damaged")
    assert digest(corpus.pairs(0, tmp_path)) == digest(before)
    next(tmp_path.rglob("*.trans.txt")).unlink()
    with pytest.raises(UserError, match=r"no \.trans\.txt"):
        corpus.pairs(0, tmp_path)


@pytest.mark.parametrize(
    ("text", "hypothesis", "counts"),
    [
        ("MISTER GREY HAS FIFTY", "Mr. Gray has 50.", (0, 4, 0, 18, 3)),
        ("TWO CATS SAT", "", (3, 3, 10, 10, 3)),
        ("...", "a dog", (2, 0, 5, 0, 2)),
        ("...", "", (0, 0, 0, 0, 0)),
        ("THE RED DOOR", "The reddoor!", (2, 3, 1, 12, 2)),
    ],
)
def test_edit_counts(text, hypothesis, counts):
    found = edits(text, hypothesis)
    assert (
        tuple(
            found[c] for c in ("word_errors", "words", "char_errors", "chars", "basic_word_errors")
        )
        == counts
    )
