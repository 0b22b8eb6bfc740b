#!/usr/bin/env bash
# Install the kit inside its own folder, run the CUDA tests and the benchmark, and write one report.
#   bash gpu-kit/run.sh [REPORT] [arguments for the benchmark...]
# Each step has a time limit; together they stay under 10 minutes. SLOWER=N multiplies the limits.
set -uo pipefail
kit=$(cd "$(dirname "$0")" && pwd)
report=$(realpath "${1:-$kit/report.md}")
shift
python=${PYTHON:-python3}
project=$kit/project
export PYTHONPATH=$project:$project/baselines:$project/eval:$kit/site
export STATEVC_SHARED=$kit/shared XDG_CACHE_HOME=$kit/cache HF_HUB_OFFLINE=1 PYTHONUNBUFFERED=1
unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX=$kit/bytecode # the machine's own packages may be read-only
export STATEVC_STANDINS=$kit/cache/statevc/models
cd "$project"
status=0

step() { # title, seconds, command
  local started=$SECONDS
  printf '\n## %s\n\n```\n' "$1" | tee -a "$report"
  timeout --kill-after 3 "$(($2 * ${SLOWER:-1}))" "${@:3}" 2>"$kit/errors.log" | tee -a "$report"
  local own=${PIPESTATUS[0]}
  if ((own)); then
    status=1
    tail -n 30 "$kit/errors.log" | tee -a "$report"
  fi
  printf '```\nStatus %s after %s s.\n' "$own" "$((SECONDS - started))" | tee -a "$report"
}

cat >"$report" <<'END'
# GPU report

Whisper and GE2E are the released weights. All others are seeded stand-ins, which show that the code
runs and how fast, and nothing about quality.
END
step Installing 30 "$python" -m pip install --quiet --no-index --no-deps --no-compile --upgrade \
  --target "$kit/site" "$kit"/wheels/*.whl
step "Machine and weights" 90 "$python" -m scripts.gpu_kit.prepare "$kit"
step "CUDA tests" 190 "$python" -m pytest -q --tb=short -p no:cacheprovider -m cuda --simulate-gpu \
  tests/statevc tests/statevc_baselines tests/statevc_bench/test_{gpu,judges,published_judges}.py
step Benchmark 270 "$python" -m scripts.speed --data-root "$kit/shared/data/LibriSpeech" --sources 40 --plain-pairs 30 \
  --only fast asr "$@"
echo "The report is $report"
exit $status
