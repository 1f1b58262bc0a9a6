"""The GitHub Action: `verify` for the event that started a workflow. `action.yml` lists its steps."""
