#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:-ogbg-molhiv}" \
    --config molhiv-pretrain --out "$runs/molhiv-pretrain" "$@"
