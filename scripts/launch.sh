#!/usr/bin/env bash
# Runs a verb with one process for each GPU: scripts/launch.sh pretrain DATA --out RUN
# On several nodes, run it on each with NNODES, NODE_RANK and MASTER_ADDR set. PROCESSES overrides the GPU count.
set -euo pipefail
processes=${PROCESSES:-$(python -c 'import torch; print(max(torch.cuda.device_count(), 1))')}
if [ "$processes" = 1 ] && [ "${NNODES:-1}" = 1 ]; then
    exec python -m graphgpt "$@"
fi
exec python -m torch.distributed.run --nproc-per-node "$processes" \
    --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${MASTER_PORT:-29500}" -m -- graphgpt "$@"
