"""Audio and text give the same scores however they were saved, or are refused with the cause."""

import os
import shutil
import unicodedata
from pathlib import Path

import pytest
import soundfile
from helpers import rows, save_clip
from hypothesis import given
from hypothesis import strategies as st

from statevc.io.errors import UserError
from statevc_baselines import KnnVC
from statevc_bench.corpora.librispeech import LibriSpeech
from statevc_bench.corpora.lists import Manifest
from statevc_bench.corpora.speakers import Speakers
from statevc_bench.scores.normalisers import as_spoken
from statevc_bench.scores.text import edits

TEXT = "I'm sure Alexandra hopes you will stay on here, she murmured"


def manifest(folder, lines):
    text = "\n".join(["source\treference\ttext", *("\t".join(map(str, line)) for line in lines)])
    (folder / "m.tsv").write_text(text, "utf-8")
    return "data=manifest", f"data.path={folder / 'm.tsv'}"


def test_one_recording_saved_in_many_ways(bench, shared, tmp_path):
    names = ["plain.wav", "piped.mp3", "antiphase.wav", "loud.wav", "phone.m4a"]
    plain = shared / "faults/plain.wav"
    lines = [(shared / "faults" / name, plain, TEXT) for name in names]
    first, *others = bench(*manifest(tmp_path, lines), "method=source").scores
    for name, row in zip(names[1:], others, strict=True):
        assert (float(row["sim"]) > 0.98, row["wer"]) == (True, first["wer"]), name


def test_an_output_that_is_cut_short_fails_and_a_loud_one_is_scaled(bench, shared, tmp_path):
    plain, (a, b) = (
        shared / "faults/plain.wav",
        (save_clip(tmp_path / f"{n}.wav", "john") for n in "ab"),
    )
    (tmp_path / "out").mkdir()
    shutil.copy(shared / "faults/cut.wav", tmp_path / "out/a_to_plain.wav")
    shutil.copy(shared / "faults/loud.wav", tmp_path / "out/b_to_plain.wav")
    overrides = manifest(tmp_path, [(a, plain, TEXT), (b, plain, TEXT)])
    done = bench(*overrides, "method=folder", f"method.path={tmp_path / 'out'}")
    assert (done.status, done.scores[0]["wer"]) == (1, "")
    assert "a_to_plain.wav: is cut short" in done.scores[0]["error"]
    assert (float(done.scores[1]["sim"]) > 0.999, done.scores[1]["clipped"]) == (True, "0")


def test_a_text_typed_in_many_ways(bench, shared, tmp_path):
    texts = [TEXT, TEXT.replace("'", "’"), TEXT.replace("she murmured", "(she murmured)")]
    texts += [f"0 46797 {TEXT}"]
    copies = [shutil.copy(shared / "faults/plain.wav", tmp_path / f"{i}.wav") for i in range(4)]
    lines = [(copy, copies[0], text) for copy, text in zip(copies, texts, strict=True)]
    scores = bench(*manifest(tmp_path, lines), "method=source").scores
    assert len({(row["wer"], row["cer"], row["basic_word_errors"]) for row in scores}) == 1


WORDS = st.lists(st.sampled_from(["I'm", "don't", "it's", "café", "office", "Mr.", "50", "sea"]))
HABITS = [
    lambda words: [word.replace("'", "’") for word in words],
    lambda words: [word.replace("'", "\u00b4") for word in words],
    lambda words: [word.replace("fi", "\ufb01").replace("50", "\uff15\uff10") for word in words],
    lambda words: [unicodedata.normalize("NFD", word) for word in words],
    lambda words: [word.replace("se", "s\u00ade") + "\u200b" for word in words],
    lambda words: [word.replace("'", "&#39;") for word in words],
    lambda words: [word.upper() for word in words],
    lambda words: [*words[:1], "(", *words[1:], ")"],
    lambda words: ["\u201c", *words, "\u201d", "[laughter]", "<unk>"],
]


@given(WORDS, WORDS, st.sets(st.sampled_from(range(len(HABITS)))), st.sampled_from(" \t\xa0—"))
def test_no_habit_of_typing_changes_a_count(words, heard, habits, space):
    typed = words
    for habit in sorted(habits):
        typed = HABITS[habit](typed)
    assert edits(as_spoken(space.join(typed)), " ".join(heard)) == edits(
        " ".join(words), " ".join(heard)
    )


def test_librispeechs_texts_are_taken_as_they_are(shared):
    pairs = LibriSpeech(root=shared / "data/LibriSpeech").pairs(0, Path())
    assert all(as_spoken(pair.source.text) == pair.source.text for pair in pairs)


@pytest.mark.parametrize("text", ["", "Der Text"])
def test_a_source_in_another_language_is_refused(bench, loads, shared, tmp_path, text):
    lines = [(shared / "faults/german.flac", shared / "faults/plain.wav", text)]
    done = bench(*manifest(tmp_path, lines), "method=source")
    assert (done.status, "german.flac: sounds like German" in done.err) == (1, True)
    assert loads <= {"SpokenLanguage"}
    assert bench(*manifest(tmp_path, lines), "method=source", "judge.language=en").status == 0


def test_no_recording_or_speaker_is_skipped_without_a_word(shared, tmp_path, caplog):
    for name in ("phone/1.m4a", "phone/2.unusual"):
        shutil.copy(
            shared / "faults/phone.m4a",
            save_clip(tmp_path / "c/phone/x.wav", "john").parent.parent / name,
        )
    (tmp_path / "c/phone/x.wav").rename(tmp_path / "c/loose.wav")
    for form, number in (("NFC", 0), ("NFD", 1)):
        save_clip(tmp_path / "c" / unicodedata.normalize(form, "Zoé") / f"{number}.wav", "cori")
    save_clip(tmp_path / "elsewhere/3.wav", "cori")
    (tmp_path / "c/Zoé/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "c/mute").mkdir()
    (tmp_path / "c/mute/notes.docx").write_text("notes")
    pairs = Speakers(tmp_path / "c").pairs(0, tmp_path)
    heard = {(u.speaker, u.path.name) for pair in pairs for u in (pair.source, pair.reference)}
    assert heard == {
        ("phone", "1.m4a"),
        ("phone", "2.unusual"),
        *(("Zoé", f"{n}.wav") for n in "013"),
    }
    assert all(name in caplog.text for name in ("mute: holds no audio", "notes.docx", "loose.wav"))


def test_every_bad_transcript_is_named(voices, tmp_path):
    for name in ("cori/cori0.txt", "john/john1.txt"):
        (tmp_path / "corpus" / name).write_bytes("café".encode("latin-1"))
    with pytest.raises(UserError, match=r"cori0.txt.*\n.*john1.txt"):
        Speakers(tmp_path / "corpus").pairs(0, tmp_path)


def test_two_spellings_of_a_speaker_in_a_manifest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        save_clip(Path(f"{name}.wav"), "john")
    text = "source,reference,source_speaker\na.wav,c.wav,Zoé\nb.wav,c.wav,Zoe\u0301\n"
    Path("m.txt").write_text(text, "utf-16")
    assert {pair.source.speaker for pair in Manifest(Path("m.txt")).pairs(0, tmp_path)} == {"Zoé"}
    Path("m.txt").write_text(text.replace("Zoé", "zoé"))
    with pytest.raises(UserError, match="Spell them alike"):
        Manifest(Path("m.txt")).pairs(0, tmp_path)


def test_every_pair_has_a_file_of_its_own_whatever_the_names(bench, tmp_path):
    names = ["talk", "me_to_you", "talk_to_me", "you", "語" * 43, "話" * 43]
    files = [save_clip(tmp_path / f"{n}.wav", "john", i, 0.5) for i, n in enumerate(names)]
    overrides = manifest(tmp_path, [(*files[i : i + 2], "text") for i in (0, 2, 4)])
    done = bench(*overrides, "method=source")
    assert len({path.read_bytes() for path in (done.folder / "audio/source").iterdir()}) == 3
    for row in rows(bench(*overrides, "experiment=pairs").folder / "manifest.tsv"):
        Path(row["output"]).parent.mkdir(exist_ok=True)
        soundfile.write(row["output"], *soundfile.read(row["source"]))
    again = bench(*overrides, "method=folder", f"method.path={Path(row['output']).parent}")
    assert [row["audio"] for row in again.scores] == [row["audio"] for row in done.scores]


def test_a_latin_1_file_name(bench, voices, tmp_path):
    for path in list((tmp_path / "corpus/john").iterdir()):
        path.rename(path.with_name(os.fsdecode(b"caf\xe9") + path.name))
    done = bench(*voices, "method=source")
    assert (done.status, bench(*voices, "experiment=pairs").status) == (0, 0)
    assert any(row["source"].startswith(r"caf\xe9") for row in done.scores)


def test_a_method_that_always_fails_is_given_up_early(
    bench, shallow_whisper, monkeypatch, tmp_path
):
    for voice in ("john", "cori", "ljspeech"):
        for number in range(4):
            save_clip(tmp_path / f"c/{voice}/{number}.wav", voice, number, 0.3 + number / 20)
    calls, overrides = [], ["data=speakers", f"data.path={tmp_path / 'c'}", "method=knnvc"]
    overrides += [f"cache_dir={tmp_path / 'store'}"]

    def broken(self, pair):
        calls.append(len(pair.source))
        raise RuntimeError(f"no room for {len(pair.source)} frames")

    monkeypatch.setattr(KnnVC, "convert", broken)
    done = bench(*overrides)
    assert (done.status, len(calls), len(done.scores)) == (1, 5, 18)
    assert all("no room for" in row["error"] for row in done.scores)

    # Failing on the first source alone is not being doomed.
    monkeypatch.setattr(KnnVC, "convert", lambda _, p: p.source / (len(p.source) != calls[0]))
    done = bench(*overrides)
    assert 0 < int(done.summary["knnvc"]["failed"]) < 18
    assert "not tried" not in done.err
