import numpy as np
import pytest
from helpers import DEVICES, error

from statevc.compute.runtime import Runtime
from statevc.io.audio import from_pcm
from statevc_baselines.freevc.method import FreeVC, FreeVCS
from statevc_baselines.freevc.speaker import trim
from statevc_baselines.freevc.synthesiser import Synthesiser
from statevc_baselines.interfaces import Prepared


@pytest.fixture(scope="module")
def released(shared):
    return dict(np.load(shared / "checkpoints/vectors/freevc.npz"))


@pytest.fixture(scope="module", params=DEVICES)
def runtime(request, standins):
    return Runtime(standins, request.param, "fp32")


@pytest.fixture(scope="module")
def contents(runtime, released):
    return FreeVC().source_encoder.load(runtime)([from_pcm(released[f"source_{c}"]) for c in "ab"])


def test_content_is_wavlms_final_output(contents, shared):
    wavlm = np.load(shared / "checkpoints/vectors/wavlm.npz")
    for clip, content in zip("ab", contents, strict=True):
        assert error(content["features"], wavlm[f"final_{clip}"]) < 1e-4


def test_trims_as_the_release_does(released):
    for clip in "ab":
        wave = from_pcm(released[f"reference_{clip}"])
        assert np.array_equal(trim(wave), wave[slice(*released[f"trim_{clip}"])])


@pytest.mark.parametrize(("name", "method"), [("freevc", FreeVC()), ("freevc_s", FreeVCS())])
def test_matches_the_released_code(name, method, runtime, released, contents):
    voices = method.reference_encoder.load(runtime)(
        [from_pcm(released[f"reference_{c}"]) for c in "ab"]
    )
    speakers, features = [v["speaker"] for v in voices], [c["features"] for c in contents]
    network = Synthesiser(method.weights[0].path(runtime.models_dir), runtime)
    for kind, scale, batch_frames in (("noise", 1, 1000), ("zero", 0, 0)):  # padded, then alone
        network.decoder.batch_frames = batch_frames
        waves = network.synthesise(
            features, speakers, [scale * released[f"noise_{c}"] for c in "ab"]
        )
        for clip, speaker, wave in zip("ab", speakers, waves, strict=True):
            assert error(speaker, released[f"{name}_embedding_{clip}"]) < 1e-4
            assert error(wave, released[f"{name}_wav_{kind}_{clip}"]) < 1e-4


def test_noise_depends_on_the_pair_and_not_on_the_order(runtime, released, contents):
    convert = FreeVC().load(runtime)
    one, two = (
        Prepared(contents[0], {"speaker": released["freevc_embedding_a"]}, s) for s in (1, 2)
    )
    (first, second), (again,) = convert([one, two]), convert([two])
    assert error(again, second) < 1e-5 < 1e-2 < error(first, second)
