# Paths are relative to this file. README.md beside it describes every key.
project:
  name: Topics of US bills
  description: Do Democrats sponsor more education bills than Republicans?

input:
  path: data/us-bills.csv
  id_column: id
  fields_sent: {title: title}  # Only these cells reach the model.
  columns_preserved: [party, year, chamber, sponsor_id]

codebook: codebook.yaml

providers:
  # A small sentence model on your CPU: free, and a baseline for any language model.
  local: {kind: local}
  # openai: {model: gpt-6-luna}
  # anthropic: {model: claude-haiku-5-5}

protocols:
  baseline: {provider: local}

runs:
  pilot: {protocol: baseline, sample_size: 100}
  full: {protocol: baseline}
