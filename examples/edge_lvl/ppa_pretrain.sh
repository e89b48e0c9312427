#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:-ogbl-ppa}" \
    --config ppa-pretrain --out "$runs/ppa-pretrain" "$@"
