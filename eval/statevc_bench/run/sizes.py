"""Sizes of downloads, and sizes and counts as people read them."""

from tqdm import tqdm

RELEASE_BYTES = {
    "WavLM-Large.pt": 1_261_965_425,
    "prematch_g_02500000.pt": 66_214_643,
    "spkrec-xvect-voxceleb/embedding_model.ckpt": 17_000_000,
    "freevc.pth": 473_000_000,
    "freevc-s.pth": 490_000_000,
    "pretrained_bak_5805000.pt": 17_090_379,
    "whisper-base/model.safetensors": 290_403_936,
    "whisper-tiny/model.safetensors": 151_061_672,
    "wav2vec2-base-960h/model.safetensors": 377_607_901,
    "test-clean.tar.gz": 346_663_984,
    "dev-clean.tar.gz": 337_926_286,
    "test-other.tar.gz": 328_757_843,
}


def readable(size: float) -> str:
    return str(tqdm.format_sizeof(size, "B"))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
