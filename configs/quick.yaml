# A first look at new data, in well under a minute: graphgpt finetune DATA --target y --config configs/quick.yaml --out RUN
size: tiny
steps: 200
batch_size: 32
