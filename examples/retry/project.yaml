# Practice with failed rows, offline. docs/kllm-batch.md walks through it.
version: 1
project: {name: Retry practice}
input: {path: remarks.csv, id_column: id, fields_sent: {remark: remark}}
task: {output_schema: schema.json, rows_per_request: 4, max_attempts: 2}
providers:
  practice: {kind: python, function: "coder.py:answer"}
evaluation: {gold_columns: {stance: stance}}
