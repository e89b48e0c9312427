#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" finetune "${DATA:-ogbn-proteins}" \
    --config proteins-finetune --init "$runs/proteins-pretrain" --out "$runs/proteins-finetune" "$@"
