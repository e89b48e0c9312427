#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" finetune "${DATA:-ogbn-products}" \
    --config products-finetune --init "$runs/products-pretrain" --out "$runs/products-finetune" "$@"
