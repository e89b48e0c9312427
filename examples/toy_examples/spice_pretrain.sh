#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:?set DATA to a folder of netlists}" \
    --config spice-pretrain --out "$runs/spice-pretrain" "$@"
