#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:-ogbn-products}" \
    --config products-pretrain --out "$runs/products-pretrain" "$@"
