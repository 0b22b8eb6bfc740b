import dataclasses
import shutil

import pytest
import torch

from statevc.backbones.world import World
from statevc_baselines import Uscf
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.corpora.librispeech import DEMO


def systems(*overrides):
    (job,) = expand(overrides, multirun=False)
    return load_setup(job, Configs()).systems


@pytest.mark.parametrize(
    ("overrides", "names"),
    [
        (["method=knn"], ["knnvc", "statevc"]),
        (["stack=embeded"], ["embedded, paper"]),
        (["pairs.limt=3"], ["pairs.limit, pairs.seed"]),
        (["outputdir=x"], ["output_dir"]),
        (["+limit=3"], ["limit: no such key", "pairs"]),
        (["pairs=3"], ["pairs"]),
        (["method.kmax=3"], ["method.k_max"]),
        (["+method.kmax=3"], ["method.k_max"]),
        (["method.transform=blok"], ["method.transform=blok", "'diagonal' or 'block'"]),
        (["sweep.transform=[mean,blok]"], ["sweep.transform=blok", "'block'"]),
        (["sweep.lambda=2"], ["sweep.lambda=2", "less than or equal to 1"]),
        (["sweep.lambda=0,1"], ["sweep.lambda=[0,1]", "-m"]),
        (["sweep.lambda=[]"], ["at least one"]),
        (["sweep.lambda=[0"], ["sweep.lambda=[0"]),
        (["sweep.routing=hard"], ["+sweep.routing"]),
        (["sweep.reference_seconds=0"], ["sweep.reference_seconds=0"]),
        (
            ["method=knnvc", "sweep.k_max=2"],
            ["doesn't apply to knnvc", "k, lambda, reference_seconds"],
        ),
        (["method=source", "sweep.lambda=0.5"], ["doesn't apply to source"]),
        (["method=freevc"], ["needs stack=paper"]),
        (["method=folder"], ["method.path"]),
        (["experiment=table2", "sweep.lambda=0.5"], ["fixed systems"]),
        (["~pairs.seed=0"], ["can't be deleted"]),
        (["-m", "method=glob(*)"], ["list the values"]),
        (["-m", "sweep.lambda=interval(0,1)"], ["list the values"]),
        (["sweep.lambda=range(0,1,0.5)"], ["sweep.lambda=[0.0,0.5]"]),
        (["method=StateVC"], ["Did you mean statevc"]),
        (["launcher.workers=2"], ["needs launcher=local or slurm"]),
        (["data.path=a"], ["needs data=manifest or seedtts or speakers"]),
        (["data._target_=os.getcwd"], ["not one of the benchmark's classes"]),
        (["method=python", "method._target_=mine.Mine"], ["path/to/file.py:Class"]),
        (["device=gpu"], ["'auto', 'cpu' or 'cuda'"]),
        (["precision=16"], ["'auto', 'fast' or 'fp32'"]),
        (["pairs.limit=0"], ["pairs.limit=0"]),
        (["audio.keep=some"], ["'all'"]),
        (["judge.language=cy"], ["corpus is in English"]),
        (["judge.extra=[pitch]"], ["f0", "wav2vec2"]),
        (["compare_to=knnvc"], ["Valid: statevc"]),
        (["data=librispeech", "data.root=nowhere"], ["nowhere: no such folder"]),
        (["data=librispeech", f"data.root={DEMO}"], ["no folder test-clean", "fit, test"]),
        (["data=librispeech", "data.split=dev-clean", "method=uscf"], ["data.fit_split"]),
        (["-m", "sweep.lambda=0.5,2"], ["sweep.lambda=2"]),
        pytest.param(
            ["device=cuda"],
            ["no such GPU"],
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU"),
        ),
    ],
)
def test_a_mistake_stops_the_run_and_names_what_is_valid(bench, loads, overrides, names):
    done = bench(*overrides)
    assert done.status == 1
    assert all(name in done.err for name in names), done.err
    assert not loads
    assert not done.folder.exists()


def test_a_sweep_is_a_grid_in_the_given_order():
    found = systems("sweep.lambda=[1,0.30000000000000004,0.3]", "+sweep.routing=[soft,hard]")
    assert [s.name for s in found] == [
        f"statevc_lambda={x}_routing={r}" for x in (1, 0.3) for r in ("soft", "hard")
    ]
    assert (found[3].method.strength, found[3].method.routing) == (0.3, "hard")
    assert found[0].is_("StateVC")


def test_a_method_given_with_table1_is_added_unless_it_is_there():
    names = [system.name for system in systems("experiment=table1")]
    assert names[:9] == [
        "freevc",
        "freevc_s",
        "linearvc",
        "kdot",
        "knnvc",
        "uscf",
        "sslgmmvc",
        "mklvc",
        "statevc",
    ]
    assert [s.name for s in systems("experiment=table1", "method=knnvc")] == names
    assert [s.name for s in systems("experiment=table1", "method=knnvc", "method.k=8")] == [
        *names,
        "knnvc_k=8",
    ]


def test_configs_hold_the_classes_defaults():
    for system in systems("experiment=table1") + systems("method=separate_gmms"):
        assert system.method == type(system.method)(), system.name
    assert systems("method=uscf")[0].method.max_frames == Uscf(None).max_frames
    config = load_setup(["stack=embedded", "method=uscf"], Configs())
    assert config.backbone == World()
    assert config.systems[0].method.rank < dataclasses.asdict(World())["coefficients"] - 1


@pytest.mark.parametrize("root", ["a=b,é", "'a=b,é'", "2024_01", "it's here"])
def test_paths_are_taken_as_typed_from_where_the_user_stands(bench, tmp_path, monkeypatch, root):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DEMO, root.strip("'"))
    done = bench(
        "-m",
        "data=librispeech",
        f"data.root={root}",
        "data.split=test",
        "experiment=pairs",
        "pairs.limit=2,3",
        "output_dir=x=1,y",
    )
    assert done.status == 0
    assert [
        len((tmp_path / f"x=1,y/{job}/pairs.tsv").read_text().splitlines()) for job in "01"
    ] == [3, 4]
    assert {path.name for path in tmp_path.iterdir()} == {root.strip("'"), "x=1,y"}


def test_a_group_may_be_given_with_a_plus():
    assert systems("+experiment=table2") == systems("experiment=table2")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("method/statevc", "k_max: 8", "statevc.yaml: a shipped config has this name"),
        ("method/mine", "k_max: 8", "mine.yaml: needs _target_"),
        ("experiment/mine", "name: a", "experiment.outputs: Field required"),
        ("experiment/mine", "name: a\noutputs: {t: {kind: plot}}", "outputs.t.kind=plot"),
        (
            "experiment/mine",
            "name: a\noutputs: {scores: {kind: table, caption: c, parts: [], added: {}}}",
            "another file of the run",
        ),
        (
            "experiment/mine",
            "name: a\noutputs: {t: {kind: panels, caption: c, parts: [{rows: [{method: kdot}]}]}}",
            "sweeps one setting",
        ),
    ],
)
def test_a_fault_in_a_users_config_is_named(bench, tmp_path, name, text, cause):
    path = tmp_path / f"{name}.yaml"
    path.parent.mkdir()
    path.write_text(text)
    done = bench("--config-dir", tmp_path, name.replace("/", "="))
    assert (done.status, cause in done.err) == (1, True), done.err


def test_a_changed_copy_of_a_shipped_method_doesnt_pass_for_it(tmp_path):
    (tmp_path / "method").mkdir()
    (tmp_path / "method/mine.yaml").write_text("defaults: [statevc, _self_]\nk_max: 8\n")
    (system,) = load_setup(["method=mine"], Configs(tmp_path)).systems
    assert (system.label, system.changes) == ("StateVC (K_max = 8)", {"k_max": 8})
