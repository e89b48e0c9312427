#!/usr/bin/env bash
# Runs a verb with one process for each GPU of this machine: scripts/launch.sh pretrain DATA --out RUN
set -euo pipefail
processes=${PROCESSES:-$(python -c 'import torch; print(max(torch.cuda.device_count(), 1))')}
if [ "$processes" = 1 ]; then
    exec python -m graphgpt "$@"
fi
exec python -m torch.distributed.run --nproc-per-node "$processes" --master-addr 127.0.0.1 \
    --master-port "${MASTER_PORT:-29500}" -m -- graphgpt "$@"
