"""The languages that Whisper knows. Its own list can't be imported without torch."""

import re

from statevc.io.wording import unknown

_WHISPERS = """
af Afrikaans, am Amharic, ar Arabic, as Assamese, az Azerbaijani, ba Bashkir, be Belarusian,
bg Bulgarian, bn Bengali, bo Tibetan, br Breton, bs Bosnian, ca Catalan, cs Czech, cy Welsh,
da Danish, de German, el Greek, en English, es Spanish, et Estonian, eu Basque, fa Persian,
fi Finnish, fo Faroese, fr French, gl Galician, gu Gujarati, ha Hausa, haw Hawaiian, he Hebrew,
hi Hindi, hr Croatian, ht Haitian Creole, hu Hungarian, hy Armenian, id Indonesian, is Icelandic,
it Italian, ja Japanese, jw Javanese, ka Georgian, kk Kazakh, km Khmer, kn Kannada, ko Korean,
la Latin, lb Luxembourgish, ln Lingala, lo Lao, lt Lithuanian, lv Latvian, mg Malagasy, mi Maori,
mk Macedonian, ml Malayalam, mn Mongolian, mr Marathi, ms Malay, mt Maltese, my Myanmar, ne Nepali,
nl Dutch, nn Nynorsk, no Norwegian, oc Occitan, pa Punjabi, pl Polish, ps Pashto, pt Portuguese,
ro Romanian, ru Russian, sa Sanskrit, sd Sindhi, si Sinhala, sk Slovak, sl Slovenian, sn Shona,
so Somali, sq Albanian, sr Serbian, su Sundanese, sv Swedish, sw Swahili, ta Tamil, te Telugu,
tg Tajik, th Thai, tk Turkmen, tl Tagalog, tr Turkish, tt Tatar, uk Ukrainian, ur Urdu, uz Uzbek,
vi Vietnamese, yi Yiddish, yo Yoruba, yue Cantonese, zh Chinese
"""
NAMES = dict(entry.strip().split(" ", 1) for entry in _WHISPERS.split(","))
_CODES = {code: code for code in NAMES} | {name.lower(): code for code, name in NAMES.items()}
_CODES |= {"mandarin": "zh", "cmn": "zh", "burmese": "my", "jv": "jw", "nb": "no", "eng": "en"}
# Written without spaces between words, so that only characters can be counted.
UNSPACED = {"bo", "ja", "km", "lo", "my", "th", "yue", "zh"}


def language_code(typed: str, where: str) -> str:
    """Whisper's code for `de`, `DE`, `de-AT` or `German`. `where` starts the error's message."""
    plain = re.split("[-_]", typed.strip().lower())[0]
    if plain not in _CODES:
        raise unknown(f"{where}{typed}: Whisper has no such language", plain, _CODES)
    return _CODES[plain]
