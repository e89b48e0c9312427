#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" finetune "${DATA:-ogbl-ppa}" \
    --config ppa-finetune --init "$runs/ppa-pretrain" --out "$runs/ppa-finetune" "$@"
