name: allocheck
description: Fail if a build of Nomad breaks a promise of its scheduler in a way that is not known.

inputs:
  nomad:
    description: The path of the binary to judge, or the number of a release.
    required: true
  against:
    description: The path of the base branch's binary. What it has too does not fail the job.
    default: ""
  baseline:
    description: >-
      Baseline files, one a line, in place of any that allocheck.toml names. The catalogue of
      Nomad's known faults always counts.
    default: ""
  time:
    description: How long to search. Shrinking may add half as much again, or a minute.
    default: 3m
  changed:
    description: A diff whose lines the search favours. It needs a binary that counts coverage.
    default: ""
  arguments:
    description: More flags for `allocheck fuzz`, with spaces between them.
    default: ""
  out:
    description: The output folder.
    default: .allocheck
  name:
    description: The name of the artifact and of the cache. Give each job of a matrix its own.
    default: allocheck

outputs:
  status:
    description: 0 for nothing new, 1 for new findings, 2 if it could not run or decide.
    value: ${{ steps.search.outputs.status }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false
    - name: Install allocheck
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/allocheck"
        "$RUNNER_TEMP/allocheck/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Restore the corpus
      uses: actions/cache/restore@v5
      with:
        path: ${{ inputs.out }}/corpus
        key: ${{ inputs.name }}-corpus-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-corpus-
    - id: search
      name: Search
      shell: bash
      # Inputs reach the script as variables, so that none can be read as shell code.
      env:
        NOMAD: ${{ inputs.nomad }}
        AGAINST: ${{ inputs.against }}
        BASELINE: ${{ inputs.baseline }}
        TIME: ${{ inputs.time }}
        CHANGED: ${{ inputs.changed }}
        ARGUMENTS: ${{ inputs.arguments }}
        OUT: ${{ inputs.out }}
      run: |
        flags=("--nomad=$NOMAD" "--time=$TIME" "--out=$OUT" --baseline=catalogue)
        while IFS= read -r file; do
          [ -z "$file" ] || flags+=("--baseline=$file")
        done <<< "$BASELINE"
        [ -z "$AGAINST" ] || flags+=("--against=$AGAINST")
        [ -z "$CHANGED" ] || flags+=("--changed=$CHANGED")
        read -ra more <<< "${ARGUMENTS//$'\n'/ }"
        rm -f "$OUT/report/summary.md"
        status=0
        "$RUNNER_TEMP/allocheck/bin/allocheck" fuzz "${flags[@]}" "${more[@]}" || status=$?
        echo "status=$status" >> "$GITHUB_OUTPUT"
        if [ -f "$OUT/report/summary.md" ]; then
          # GitHub drops a summary of more than 1 MiB.
          head -c 1000000 "$OUT/report/summary.md" >> "$GITHUB_STEP_SUMMARY"
        else
          echo "allocheck could not run. The step's log says why." >> "$GITHUB_STEP_SUMMARY"
        fi
        exit "$status"
    - name: Keep the corpus
      if: ${{ always() && hashFiles(format('{0}/corpus/**', inputs.out)) != '' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ inputs.out }}/corpus
        key: ${{ inputs.name }}-corpus-${{ github.run_id }}-${{ github.run_attempt }}
    - name: Keep the report, the findings and the corpus
      if: ${{ always() }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ inputs.out }}
        include-hidden-files: true
        overwrite: true
