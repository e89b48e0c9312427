#!/usr/bin/env bash
runs=${RUNS:-runs}
exec "$(dirname "$0")/../../scripts/launch.sh" pretrain "${DATA:-reddit_threads}" \
    --config reddit_threads-pretrain --out "$runs/reddit_threads-pretrain" "$@"
