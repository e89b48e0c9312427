#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:-ogbn-proteins}" \
    --config proteins-pretrain --out "$runs/proteins-pretrain" "$@"
