# A first look at new data: graphgpt finetune DATA --target y --config quick --out RUN
size: tiny
steps: 200
batch_size: 32
