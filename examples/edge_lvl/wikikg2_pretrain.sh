#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:-ogbl-wikikg2}" \
    --config wikikg2-pretrain --out "$runs/wikikg2-pretrain" "$@"
