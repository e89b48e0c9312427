#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:-ogbg-molpcba}" \
    --config molpcba-pretrain --out "$runs/molpcba-pretrain" "$@"
