"""The plain loop: one pair at a time, in fp32, on stock library classes."""

from typing import Any

import torch
import whisper
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.Xvector import Xvector
from speechbrain.processing.features import InputNormalization
from transformers import SpeechT5HifiGan, SpeechT5HifiGanConfig

from scripts.speed.sample import Sample
from statevc import StateVC
from statevc.backbones.paper import HIFIGAN, WAVLM
from statevc.backbones.wavlm import load_wavlm
from statevc.compute.runtime import Runtime
from statevc.compute.stopwatch import Stopwatch, stage
from statevc.io import audio
from statevc.weights.checkpoint import WEIGHT_NORM, read_checkpoint, renamed
from statevc_bench.judges.whisper import Whisper
from statevc_bench.judges.whisper_network import load_model
from statevc_bench.judges.xvector import XVECTOR


def _vocoder(tensors: dict[str, torch.Tensor]) -> torch.nn.Module:
    config = SpeechT5HifiGanConfig(
        model_in_dim=512,
        upsample_rates=[10, 8, 2, 2],
        upsample_kernel_sizes=[20, 16, 4, 4],
        normalize_before=False,
    )
    generator, first = SpeechT5HifiGan(config), torch.nn.Linear(1024, 512)
    generator.apply_weight_norm()
    network = torch.nn.Sequential(first, generator)
    rules = (*WEIGHT_NORM, (r"^ups\.", "upsampler."), ("^", "1."), (r"^1\.lin_pre", "0"))
    unused = {"1.mean": generator.mean, "1.scale": generator.scale}
    network.load_state_dict(renamed(tensors, rules) | unused)
    for module in generator.modules():
        if torch.nn.utils.parametrize.is_parametrized(module):
            torch.nn.utils.parametrize.remove_parametrizations(module, "weight")
    return network


@torch.inference_mode()
def plain_loop(sample: Sample, count: int) -> dict[str, Any]:
    folder, device = sample.models_dir, Runtime(sample.models_dir, sample.device).device
    encoder = load_wavlm(WAVLM.path(folder), 6, device)
    vocoder = _vocoder(read_checkpoint(HIFIGAN.path(folder))["generator"]).to(device).eval()
    recogniser = load_model(Whisper().weights[0].path(folder), device)
    fbank, xvector = Fbank(n_mels=24).to(device), Xvector(in_channels=24).to(device).eval()
    xvector.load_state_dict(read_checkpoint(XVECTOR.path(folder)))
    centre = InputNormalization(norm_type="sentence", std_norm=False)

    def settle() -> None:
        if device.type == "cuda":
            torch.cuda.synchronize()

    def convert(i: int) -> None:
        pair = sample.pairs[i]
        with stage("encode"):
            waves = [
                torch.tensor(audio.read(u.path), device=device)
                for u in (pair.source, pair.reference)
            ]
            source, reference = (encoder(wave[None]).last_hidden_state[0] for wave in waves)
            settle()
        with stage("convert"):
            features = StateVC()(source, reference)  # scikit-learn's GMMs are nearly all of it
        with stage("vocode"):
            converted = vocoder(features)
            settle()
        with stage("asr"):
            torch.manual_seed(0)
            speech = audio.read(sample.speech[i])
            whisper.transcribe(recogniser, speech, language="en", fp16=False)
        with stage("speaker"):
            one = torch.ones(1, device=device)
            a, b = (
                xvector(centre(fbank(wave[None]), one)).flatten() for wave in (converted, waves[1])
            )
            float(torch.cosine_similarity(a, b, dim=0))

    convert(0)  # warm up
    with Stopwatch() as watch:
        for i in (indices := sample.spread(count)):
            convert(i)
    return {"pairs": len(indices), "seconds": dict(watch.seconds)}
