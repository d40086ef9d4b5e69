input:
  path: rows.csv
  id_column: id
  fields_sent:
    text: text
codebook: codebook.yaml
providers:
  own:
    kind: openai
    model: gpt-6-luna
    identity: a stand-in
    input_price_per_million: 1
    output_price_per_million: 5
    sync_input_price_per_million: 1
    sync_output_price_per_million: 5
task:
  max_attempts: 2
runs:
  pilot:
    sample_size: 2
  full: {}
gold:
  path: gold.csv
  columns:
    label: human
validation:
- own
