import os
import shutil
import subprocess
import unicodedata

import pytest
import whisper
from helpers import demo_clip, rows
from hypothesis import given
from hypothesis import strategies as st

from statevc.compute.runtime import Runtime
from statevc.io import audio
from statevc_bench.corpora.languages import NAMES
from statevc_bench.judges import whisper_decoding
from statevc_bench.judges.loops import loops
from statevc_bench.judges.whisper import Whisper
from statevc_bench.scores.text import Reading, edits

SENTENCES = {
    "de": "Guten Morgen, meine Damen und Herren. Vielen Dank für Ihre Hilfe.",
    "hi": "आज मौसम बहुत अच्छा है।",
    "zh": "今天天气很好。",
}


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    """The sentences as espeak-ng says them, by language."""
    if not shutil.which("espeak-ng"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no espeak-ng on PATH")
    folder = tmp_path_factory.mktemp("spoken")
    for code, text in SENTENCES.items():
        voice = "cmn-latn-pinyin" if code == "zh" else code
        command = ["espeak-ng", "-v", voice, "-s", "140", "-w", folder / f"{code}.wav", text]
        subprocess.run(command, check=True)
    return {code: folder / f"{code}.wav" for code in SENTENCES}


def manifest(folder, *lines):
    path = folder / "pairs.tsv"
    body = "".join(f"{file}\t{demo_clip('john')}\t{text}\t{code}\n" for file, text, code in lines)
    path.write_text(f"source\treference\ttext\tLanguage\n{body}", "utf-8")
    return "data=manifest", f"data.path={path}", "method=source", "audio.keep=0"


def test_the_languages_are_whispers():
    assert {code: name.lower() for code, name in NAMES.items()} == whisper.tokenizer.LANGUAGES


@pytest.mark.parametrize(
    ("language", "text", "heard", "counts"),
    [
        ("de", "„Schöne Grüße“, Straße!", "schöne grüße straße (Applaus)", (0, 3, 0, 19)),
        ("de", "schön", "schon", (1, 1, 1, 5)),
        ("de", "Das ist ein Test", "Das ist one Test", (1, 4, 3, 16)),  # no English number rules
        ("hi", "किताब है।", "किताब है", (0, 2, 0, 8)),
        ("hi", "किताब है।", "कताब हो", (2, 2, 2, 8)),  # only vowel signs differ
        ("tr", "IŞIK İyi", "\u0131ş\u0131k iyi", (0, 2, 0, 8)),
        ("zh", "今天天气很好。", "今天 天氣很好!", (0, 6, 0, 6)),
        ("zh", "我用iPhone打电话", "我用 phone 打电", (2, 6, 2, 11)),
        ("th", "ไม่ดี", "ไม ดี", (1, 3, 1, 5)),
    ],
)
def test_errors_are_counted_in_the_languages_own_letters(language, text, heard, counts):
    reading = Reading(language)
    found = edits(reading.wanted(text), heard, reading)
    assert tuple(found[key] for key in ("word_errors", "words", "char_errors", "chars")) == counts


@given(st.text(max_size=30), st.sampled_from(["de", "hi", "tr", "th", "zh"]))
def test_a_text_has_no_errors_against_itself_in_the_other_unicode_form(text, language):
    reading = Reading(language)
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    found = edits(reading.wanted(composed), reading.wanted(decomposed), reading)
    assert found["word_errors"] == found["char_errors"] == 0


def test_plain_hindi_is_no_loop():
    text = (
        "भारत एक विशाल देश है और यहाँ अनेक भाषाएँ बोली जाती हैं। आज मौसम बहुत अच्छा है, इसलिए हम सब "
        "बाज़ार जा रहे हैं। बच्चे मैदान में खेल रहे हैं और उनके माता पिता पास बैठकर बातें कर रहे हैं। "
        "शाम को सब लोग घर लौटकर साथ में खाना खाएँगे। कल सुबह जल्दी उठकर हमें स्टेशन पहुँचना होगा, "
        "क्योंकि गाड़ी छह बजे छूटती है। रास्ते में हम नदी और पहाड़ देखेंगे, और दोपहर तक गाँव पहुँच जाएँगे।"
    )
    assert loops(text)  # by Whisper's own test
    assert not loops(text, "hi")
    assert loops(SENTENCES["hi"] * 8, "hi")


def test_each_row_is_heard_in_its_own_language(bench, spoken, tmp_path):
    lines = [(spoken["de"], SENTENCES["de"], ""), (spoken["hi"], SENTENCES["hi"], "Hindi")]
    lines += [(spoken["zh"], SENTENCES["zh"], "zh-CN"), (spoken["de"].with_stem("x"), "", "de")]
    shutil.copy(spoken["de"], lines[-1][0])
    done = bench(*manifest(tmp_path, *lines), "judge.language=German")
    german, hindi, chinese, without_text = done.scores
    assert float(german["wer"]) < 30
    assert "für" in german["normalised_hypothesis"]
    assert hindi["normalised_text"] == SENTENCES["hi"][:-1]
    assert "CJK" in unicodedata.name(chinese["normalised_hypothesis"][0])
    assert chinese["words"] == chinese["chars"] == "6"
    assert without_text["wer"] == "0"
    assert [row["language"] for row in rows(done.folder / "pairs.tsv")] == ["de", "hi", "zh", "de"]
    assert done.record["scoring"]["languages"] == ["Chinese", "German", "Hindi"]
    assert [note[:30] for note in done.record["left_out"]] == ["1 of 1 transcripts in Hindi ar"]
    assert done.out.index("WER ↓") < done.out.index("CER ↓")

    alone = bench(*manifest(tmp_path, lines[2]))  # which needs no check of its language
    assert alone.scores[0]["hypothesis"] == chinese["hypothesis"]
    assert alone.out.index("CER ↓") < alone.out.index("WER ↓")


def test_a_window_with_more_tokens_than_the_limit_is_not_cut_off(models, spoken, monkeypatch):
    monkeypatch.setattr(whisper_decoding, "MAX_TOKENS", 12)
    transcribe = Whisper(language="de").load(Runtime(models, "cpu"))
    (heard,) = transcribe([audio.read(spoken["de"])])
    assert heard.startswith("Guten Morgen, meine Damen und Herren")
    assert len(whisper.tokenizer.get_tokenizer(multilingual=True).encode(heard)) > 16


@pytest.mark.parametrize(
    ("language", "overrides", "message"),
    [
        ("Klingon", "", "line 2: Klingon: Whisper has no such language"),
        ("", "judge.language=germn", "Did you mean german?"),
        ("de", "judge.extra=[wav2vec2]", "wav2vec2 knows only English"),
        ("", "judge=seedtts judge.language=zh", "only the English one"),
        ("yue", "", "needs whisper-large-v3"),
        ("", "judge.recogniser=whisper-huge", "Did you mean whisper-large?"),
    ],
)
def test_a_language_that_would_be_scored_wrongly_is_refused(
    bench, loads, tmp_path, language, overrides, message
):
    done = bench(*manifest(tmp_path, (demo_clip("cori"), "Hallo", language)), *overrides.split())
    assert message in done.err
    assert not loads
