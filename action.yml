name: Remend verify
description: Runs a change's tests without its code and with it, in a sandbox, and says whether they prove it.
branding:
  icon: check-circle
  color: green

inputs:
  path:
    description: The checkout's folder, relative to the workspace.
    default: .
  test:
    description: The command that runs the tests. By default Remend finds it.
    default: ""
  accept:
    description: If `true`, the change may remove or weaken existing tests.
    default: "false"
  token:
    description: Fetches the base if the checkout kept no credentials. It needs only to read contents.
    default: ${{ github.token }}

outputs:
  outcome:
    description: One of `verified`, `checked`, `unverified` and `skipped`.
    value: ${{ steps.verify.outputs.outcome }}

# Python's -I, -E and -s keep it from importing the checkout's files, which may run only in the sandbox.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
      with:
        python-version: "3.11"
        update-environment: false

    - id: install
      name: Name the install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: '"$PYTHON" -I "$GITHUB_ACTION_PATH/bot/action/install.py" name'

    - id: cache
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.install.outputs.folder }}
        key: ${{ steps.install.outputs.key }}

    - name: Install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: '"$PYTHON" -I "$GITHUB_ACTION_PATH/bot/action/install.py" install'

    # Saved now, since a job whose change is refused would save nothing at its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.install.outputs.folder }}
        key: ${{ steps.install.outputs.key }}

    # One stream, so that the runner reads errors in order with the line that pauses workflow commands.
    - id: verify
      name: Verify
      shell: bash
      env:
        INSTALL: ${{ steps.install.outputs.folder }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_TEST: ${{ inputs.test }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_TOKEN: ${{ inputs.token }}
        PYTHONPATH: "" # for the Python that fetches toolchains
      run: cd "$GITHUB_ACTION_PATH" && exec "$INSTALL/bin/python" -E -s -u -X utf8 -m bot.action 2>&1
