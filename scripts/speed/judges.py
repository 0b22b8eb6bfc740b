"""SIM-o, UTMOS and DNSMOS, each beside a plain loop over clips with the same model."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import layer_norm

from scripts.speed.sample import Sample
from statevc.backbones.wavlm import BLOCKS, load_wavlm
from statevc.compute.runtime import AnyModel, Runtime
from statevc.io.audio import RATE, Wave
from statevc.io.errors import UserError
from statevc_bench.judges import simo_network, utmos_network
from statevc_bench.judges.dnsmos import Dnsmos
from statevc_bench.judges.simo import SIMO, SimO
from statevc_bench.judges.utmos import UTMOS, Utmos

Plain = Callable[[Wave], Any]
CLIPS = {"cpu": 6, "cuda": 64}


def _plain_simo(runtime: Runtime) -> Plain:
    path, device = SIMO.path(runtime.models_dir), runtime.device
    wavlm = load_wavlm(path, BLOCKS, device, simo_network.WAVLM_PREFIX)
    ecapa = simo_network.load_ecapa(path, device)

    def embed(wave: Wave) -> Any:
        x = torch.tensor(wave, device=device)
        output = wavlm(layer_norm(x, x.shape)[None], output_hidden_states=True)
        states = torch.cat([*output.hidden_states[:BLOCKS], output.last_hidden_state])
        return ecapa((ecapa.feature_weight.softmax(0)[:, None, None] * states).sum(0)).cpu().numpy()

    return embed


def _plain_utmos(runtime: Runtime) -> Plain:
    encoder, head = utmos_network.load_utmos(UTMOS.path(runtime.models_dir), runtime.device)

    def predict(wave: Wave) -> float:
        features = encoder(torch.tensor(wave, device=runtime.device)[None]).last_hidden_state
        return 2 * float(head(features).mean()) + 3

    return predict


def _plain_dnsmos(runtime: Runtime) -> Plain:
    from speechmos import dnsmos

    return lambda wave: dnsmos.run(wave, RATE)["ovrl_mos"]


def _is_here(judge: AnyModel, runtime: Runtime) -> bool:
    try:
        return all(own.path(runtime.models_dir).is_file() for own in judge.weights)
    except UserError:  # its package is missing
        return False


@torch.inference_mode()
def _timed(hear: Callable[[Sequence[Wave]], list[Any]], waves: list[Wave]) -> tuple[float, Any]:
    """Milliseconds a clip, and a row of values for each."""
    hear([waves[0][:RATE]])  # warm up
    start = time.perf_counter()
    verdicts = hear(waves)
    milliseconds = 1000 * (time.perf_counter() - start) / len(waves)
    values = [own["embedding"] if isinstance(own, dict) else own for own in verdicts]
    return milliseconds, np.array(values).reshape(len(waves), -1)


def _looped(plain: Plain) -> Callable[[Sequence[Wave]], list[Any]]:
    return lambda waves: [plain(wave) for wave in waves]


def judges(sample: Sample) -> list[tuple[str, float, float, float, float]]:
    """For each judge that is there: ms a clip, plain and ours; their ratio; the largest error."""
    runtime, rows = Runtime(sample.models_dir, sample.device), []
    waves = sample.heard(sample.spread(CLIPS[runtime.device.type]))
    arms: list[tuple[str, AnyModel, Callable[[Runtime], Plain]]] = [
        ("simo", SimO(), _plain_simo),
        ("utmos", Utmos(), _plain_utmos),
        ("dnsmos", Dnsmos(), _plain_dnsmos),
    ]
    for name, judge, load_plain in arms:
        if not _is_here(judge, runtime):
            print(f'{name} is left out. To get it: make download ARGS="judge.extra=[{name}]"')
            continue
        plain, expected = _timed(_looped(load_plain(runtime)), waves)
        ours, found = _timed(judge.load(runtime), waves)
        errors = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
        rows.append((name, plain, ours, plain / ours, float(errors.max())))
    return rows
