#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:-pcqm4m-v2}" \
    --config pcqm4m-v2-pretrain --out "$runs/pcqm4m-v2-pretrain" "$@"
