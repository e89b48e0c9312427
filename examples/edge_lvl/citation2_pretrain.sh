#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:-ogbl-citation2}" \
    --config citation2-pretrain --out "$runs/citation2-pretrain" "$@"
