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
  labels_only: {provider: local, codebook: codebook-labels.yaml}
  few_shot:
    provider: local
    # Two dev rows of each topic, shown with their labels.
    examples: [s2296-113, hr4630-113, hr2837-113, hr5707-112, hr436-112, s213-113, s541-112, s5-112,
               hr308-112, s329-112, hr3607-112, hr6159-112, hr3859-113, hr2170-112, hr2164-112,
               hr4303-113]

# Human labels for 500 random bills: 60% to tune on, and 40% held out.
gold:
  path: data/gold.csv
  columns: {topic: topic}
  sampling: random

tuning: {protocols: [labels_only, baseline, few_shot]}

# Naming a protocol here locks it. After an edit, `rubricate lock baseline` allows another look.
validation: [baseline]

runs:
  pilot: {protocol: baseline, sample_size: 100}
  full: {protocol: baseline}

comparisons:
  definitions: [tuning/labels_only, tuning/baseline]

# Naive estimates take the model's labels as true. Corrected ones subtract the holdout's errors.
estimates:
  topics: {run: full, share: topic, by: party}
  education: {run: full, formula: "I(topic == 'education') ~ party", family: logit, cluster: sponsor_id}
