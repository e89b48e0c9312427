#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" finetune "${DATA:?set DATA to a folder of netlists}" \
    --config spice-finetune --init "$runs/spice-pretrain" --out "$runs/spice-finetune" "$@"
