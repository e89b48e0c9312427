#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" finetune "${DATA:-ogbg-molpcba}" \
    --config molpcba-finetune --init "$runs/molpcba-pretrain" --out "$runs/molpcba-finetune" "$@"
