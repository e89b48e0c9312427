#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" finetune "${DATA:-ogbg-molhiv}" \
    --config molhiv-finetune --init "$runs/molhiv-pretrain" --out "$runs/molhiv-finetune" "$@"
