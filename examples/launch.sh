#!/bin/sh
# Fine-tune on every GPU, then share a file among them:
#     examples/launch.sh TRAIN DEV FILE RUN [options for train]
set -eu
train=$1 dev=$2 file=$3 run=$4
shift 4
accelerate launch -m hf_penalty_beam train "$train" --dev "$dev" -o "$run" "$@"
accelerate launch -m hf_penalty_beam translate "$file" --model "$run" -o "$run/translated.txt"
