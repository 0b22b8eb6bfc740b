"""Synthesise the demo corpus with three Piper voices.

    pip install piper-tts soundfile soxr huggingface_hub
    python scripts/make_demo_corpus.py

Piper is GPL and draws unseeded noise, so it is no dependency of the product and every run of
this script gives slightly different audio.
"""

import shutil
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

ROOT = Path(__file__).resolve().parent.parent / "eval/statevc_bench/corpora/demo"
RATE = 16_000
VOICES = {
    "ljspeech": ("F", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "john": ("M", "en/en_US/john/medium/en_US-john-medium.onnx"),
    "cori": ("F", "en/en_GB/cori/high/en_GB-cori-high.onnx"),
}
# Dealt to the voices in turn. Each needs 30 s besides its source for Figure 2's longest reference.
SENTENCES = {
    "test": [
        "The ferry left the harbour before dawn, and nobody on the upper deck noticed that the fog was closing in.",
        "My neighbour keeps bees behind the garage, and every autumn he brings us a heavy jar of dark honey.",
        "She measured the kitchen twice, then ordered a table that was still too wide for the front door.",
        "When the power failed during the concert, the choir simply carried on singing in the dark hall.",
        "A narrow path climbs through the pine forest and ends at a small stone hut above the frozen lake.",
        "The baker opens his shop at five, because the fishermen want warm bread before they go out to sea.",
        "We found the missing map folded inside an old cookery book, between the soups and the puddings.",
        "After three days of heavy rain the river reached the garden wall, and the ducks swam up to the gate.",
        "He repaired the clock with a bent needle, and it has kept nearly perfect time ever since that winter.",
        "The children built a bridge out of cardboard and string, then tested it with a large bag of potatoes.",
        "Our train stopped for an hour in an empty field, so the driver walked back to explain the delay.",
        "Nobody remembers who planted the walnut tree, but the whole village shares the harvest each year.",
        "If you follow the canal past the second lock, you will see a yellow house with a very crooked chimney.",
        "The librarian carried the damaged volumes upstairs and spread them out to dry beside the open window.",
        "A sudden gust lifted the picnic blanket, scattering cheese and paper cups across the whole meadow.",
        "They painted the boat a cheerful shade of green, although the engine had not started since the spring.",
        "The astronomer waited all night for the clouds to part, and fell asleep just before the sky cleared.",
        "Every morning the same black cat crosses the market square and sits down outside the butcher's shop.",
        "My grandmother wrote her letters in pencil, because she liked to change her mind about the weather.",
        "The workshop smelled of fresh sawdust and glue, and a half finished violin was lying on the bench.",
        "By the time we reached the top of the hill, the sun had gone down and the town was full of lights.",
        "The gardener says that tomatoes need patience, plenty of water, and a wall that faces the south.",
        "An elderly gentleman asked the way to the museum, then told me its entire history while we walked.",
        "Snow fell so quietly during the night that we only discovered it when the back door would not open.",
    ],
    "fit": [
        "Thick smoke rose from the bonfire while the farmer raked the last of the leaves into a heap.",
        "Please choose a seat near the stage, as the youngest actors usually speak in a shy whisper.",
        "The judge enjoyed a quiet voyage along the coast, sketching birds and eating oranges on the deck.",
        "A loose wheel made the wagon shake so badly that all the milk had turned to butter by noon.",
        "Both teams agreed to share the prize, since the ball had vanished into a thorny hedge for good.",
        "You should always check the oil and the tyres before you drive across such a long stretch of desert.",
    ],
}


def main() -> None:
    for split in SENTENCES:
        shutil.rmtree(ROOT / split, ignore_errors=True)
    for index, (speaker, (_, model)) in enumerate(VOICES.items()):
        hf_hub_download("rhasspy/piper-voices", model + ".json")
        voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", model))
        for split, sentences in SENTENCES.items():
            folder = ROOT / split / speaker / split
            folder.mkdir(parents=True)
            lines = []
            for number, sentence in enumerate(sentences[index :: len(VOICES)]):
                name = f"{speaker}-{split}-{number:04d}"
                wave = np.concatenate([c.audio_float_array for c in voice.synthesize(sentence)])
                wave = 0.4 * soxr.resample(wave, voice.config.sample_rate, RATE)
                soundfile.write(folder / f"{name}.ogg", wave, RATE, compression_level=0.2)
                lines.append(f"{name} {sentence}\n")
            (folder / f"{speaker}-{split}.trans.txt").write_text("".join(lines), "utf-8")
    rows = [f"{speaker} | {sex} | synthetic\n" for speaker, (sex, _) in VOICES.items()]
    (ROOT / "SPEAKERS.TXT").write_text(";ID | SEX | KIND\n" + "".join(rows), "utf-8")


if __name__ == "__main__":
    main()
