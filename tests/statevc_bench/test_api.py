import random
import traceback

import hydra
import numpy as np
import pandas as pd
import pydantic
import pytest
import soundfile
import soxr
import torch
from helpers import call, demo_clip, rows

import statevc
import statevc_bench
from statevc.cli import main as convert_command
from statevc_baselines import KnnVC


@pytest.fixture
def evaluate(models, store_dir, tmp_path):
    places = [f"models_dir={models}", f"cache_dir={store_dir}", f"output_dir={tmp_path / 'api'}"]
    return lambda systems, *more: statevc_bench.evaluate(
        systems, ["stack=embedded", "data=demo", "pairs.limit=2", *places, *more]
    )


@pytest.fixture(scope="module")
def scorer(models):
    return statevc_bench.Scorer("embedded", models_dir=models)


class Louder:
    def convert_audio(self, source, reference):
        return torch.tensor(source), 16_000


def test_evaluate_gives_the_commands_scores_and_files(evaluate, bench):
    given = {"mine": lambda s, r: KnnVC()(s, r), "kNN-VC": "knnvc", "k8": KnnVC(k=8), "w": Louder()}
    run = evaluate(given)
    assert run.summary["system"].tolist() == list(given)
    sims = run.scores.groupby("system")["sim"].agg(list)
    for name, overrides in {
        "mine": ["method=knnvc"],
        "kNN-VC": ["method=knnvc"],
        "k8": ["method=knnvc", "method.k=8"],
        "w": ["method=source"],
    }.items():
        expected = [float(row["sim"]) for row in bench(*overrides, "pairs.limit=2").scores]
        assert sims[name] == pytest.approx(expected, abs=1e-7), name
    saved = pd.read_csv(run.folder / "summary.csv")
    pd.testing.assert_frame_equal(statevc_bench.load(run.folder).summary, saved, check_dtype=False)


def test_a_function_is_never_served_stored_results(evaluate):
    def shift(source, reference):
        return source + amount

    sims = []
    for amount in (0.1, 0.2):  # noqa: B007
        sims.append(evaluate({"mine": shift}, "pairs.limit=1").summary["sim"][0])
    assert sims[0] != sims[1]


def test_a_functions_exception_arrives_with_its_traceback(evaluate):
    def broken(source, reference):
        return {}["key"]

    with pytest.raises(KeyError) as raised:
        evaluate({"mine": broken, "StateVC": "statevc"})
    assert traceback.extract_tb(raised.tb)[-1].name == "broken"


@pytest.mark.parametrize(
    ("systems", "more", "cause"),
    [
        ({"a": Louder}, [], "is a class"),
        ({"a": "knn"}, [], "Did you mean knnvc"),
        ({"a": 3}, [], "should be a method's name"),
        ({"a": "knnvc"}, ["sweep.lambda=0.5"], "not both"),
        ({"a": Louder()}, ["launcher=local"], "drop `launcher`"),
        ({"statevc": "knnvc"}, ["experiment=table1"], "two systems are called statevc"),
        (None, ["pairs.seed=[0,1]"], "need the command"),
    ],
)
def test_evaluate_names_a_mistake(evaluate, systems, more, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(systems, *more)


def test_the_scorer_gives_a_runs_rows_and_pools_as_its_table(scorer, bench):
    done = bench("method=knnvc")
    pairs = rows(done.folder / "pairs.tsv")
    clips = [done.folder / f"audio/knnvc/{p['source']}_to_{p['reference']}.wav" for p in pairs]
    references = [demo_clip(p["reference_speaker"], int(p["reference"][-1])) for p in pairs]
    found = scorer.score_batch(clips, references, [pair["text"] for pair in pairs])
    assert [row["hypothesis"] for row in found] == [row["hypothesis"] for row in done.scores]
    assert [row["sim"] for row in found] == pytest.approx([float(r["sim"]) for r in done.scores])
    table = {metric: float(done.summary["knnvc"][metric]) for metric in ("sim", "wer", "cer")}
    assert scorer.pool(found) == pytest.approx(table)
    assert np.mean([row["wer"] for row in found]) != pytest.approx(table["wer"])

    high = soxr.resample(soundfile.read(clips[0])[0], 16_000, 24_000)
    alone = scorer.score((torch.tensor(high)[None], 24_000), references[0], pairs[0]["text"])
    assert alone["sim"] == pytest.approx(found[0]["sim"], abs=0.003)
    for bad in (high, (24_000, high), [high, 24_000]):
        with pytest.raises(ValueError, match=r"clip 0: .*\(samples, rate\)"):
            scorer.score(bad, references[0], "text")


def test_the_converter_gives_what_the_command_writes(tmp_path, capsys):
    source, reference, output = demo_clip("john"), demo_clip("cori"), tmp_path / "c.wav"
    flags = ["--source", source, "--reference", reference, "--output", output]
    call(convert_command, ["convert", "--stack", "embedded", *flags], capsys)
    converter = statevc.Converter(stack="embedded")
    encoded = converter.encode(str(reference))
    samples, rate = converter.convert(source, encoded)
    assert (rate, encoded.features.shape[1]) == (16_000, 23)
    assert np.array_equal(samples, soundfile.read(output, dtype="float32")[0])


@pytest.mark.parametrize("newer_switch", [False, True])
def test_a_training_loops_state_changes_no_score_and_is_left_as_it_was(
    scorer, standins, evaluate, newer_switch
):
    def state():
        backends = torch.backends
        return (
            *(backends.cuda.matmul.fp32_precision, backends.cudnn.conv.fp32_precision),
            backends.mkldnn.matmul.fp32_precision,
            newer_switch or torch.get_float32_matmul_precision(),
            *(torch.get_default_dtype(), torch.get_num_threads(), torch.is_grad_enabled()),
            *(torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()),
        )

    pair = demo_clip("john"), demo_clip("cori"), "My neighbour keeps bees"
    expected = scorer.score(*pair)
    with statevc.compute.guest.as_guest(), hydra.initialize(version_base=None):
        if newer_switch:
            torch.backends.cuda.matmul.fp32_precision = "tf32"
        else:
            torch.set_float32_matmul_precision("medium")
        torch.set_default_dtype(torch.float64)
        torch.set_num_threads(1)
        before = state()
        with torch.autocast("cpu"):
            assert scorer.score(*pair) == pytest.approx(expected, abs=1e-6)
            statevc_bench.Scorer("paper", models_dir=standins)
            statevc.Converter("embedded").convert(*pair[:2])
            evaluate({"noise": lambda s, r: s + torch.randn_like(s) / 99}, "pairs.limit=1")
            assert torch.is_autocast_enabled("cpu")
        assert state() == before
        assert hydra.compose() == {}


def test_a_subclasss_default_is_never_ignored():
    class Forgetful(statevc.StateVC):
        transform = "block"

    with pytest.raises(TypeError, match=r"Forgetful.transform: .*@statevc.settings"):
        Forgetful()

    @statevc.settings
    class Careful(statevc.StateVC):
        transform: str = "block"
        prior: float = pydantic.Field(default=1.5, ge=0)

    assert (Careful().transform, Careful().prior) == ("block", 1.5)
