#!/usr/bin/env bash
# Build the wheel, and use it in another environment, from a folder that has its own configs/,
# eval/ and baselines/. That environment borrows the dependencies of the given Python, to save 6 GB.
set -euo pipefail
python=$(realpath --no-symlinks "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
site() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

"$python" -m pip wheel --quiet --no-deps --wheel-dir "$work" .
"$python" -m venv --without-pip "$work/env"
"$python" -m pip --python "$work/env/bin/python" install --quiet --no-deps "$work"/*.whl
# A folder named in a .pth file has its own .pth files ignored, so the checkout stays out of reach.
site "$python" >"$(site "$work/env/bin/python")/dependencies.pth"
demo=$(site "$work/env/bin/python")/statevc_bench/corpora/demo/test

mkdir -p "$work/user"/{configs,eval,baselines}
cd "$work/user"
touch {configs,eval,baselines}/mine.py
MODELS=$("$python" -c 'from statevc.weights.locate import home; print(home() / "models")')
export MODELS
PATH=$work/env/bin:$PATH

statevc convert --stack embedded --output converted.wav \
  --source "$demo/john/test/john-test-0000.ogg" --reference "$demo/cori/test/cori-test-0000.ogg" >/dev/null
statevc-bench stack=embedded data=demo method=knnvc pairs.limit=3 launcher=local launcher.workers=2 \
  cache_dir=cache output_dir=run "models_dir=$MODELS"
statevc-listen create run test --pairs 2
theirs="import configs.mine, eval.mine, baselines.mine"
"$python" -c "$theirs" # beside the editable install
python -c "$theirs"'
import importlib.metadata, os, statevc_bench
installed = {file.parts[0] for file in importlib.metadata.files("statevc-bench")}
packages = {name for name in installed if name.isidentifier()}
assert packages == {"statevc", "statevc_baselines", "statevc_bench"}, packages
assert "/env/" in statevc_bench.__file__

overrides = ["stack=embedded", "data=demo", "pairs.limit=3", "cache_dir=other", "output_dir=api"]
overrides += ["models_dir=" + os.environ["MODELS"]]
ours, commands = statevc_bench.evaluate({"knnvc": "knnvc"}, overrides), statevc_bench.load("run")
assert ours.scores["hypothesis"].equals(commands.scores["hypothesis"])
assert (ours.scores["sim"] - commands.scores["sim"]).abs().max() < 1e-6

from statevc_bench.listening.server import make_app
from statevc_bench.listening.study import Path, Study
from statevc_bench.report.paper import published
study = Study(Path("test"))
assert make_app(study).test_client().get(f"/t/{study.tokens()[1]}").status_code == 200
assert published()["table1"]["statevc"]["wer"] == 8.01'
test -s converted.wav -a -s run/report.html
echo "The wheel works."
