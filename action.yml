name: devstack
description: Install devstack, bring a stack up under a name of this job's own, and export its variables.
inputs:
  profile:
    description: Built-in names or paths, one a line. The default is ./devstack.yaml, or else the profile ci.
    default: ""
  set:
    description: Assignments such as cluster.workers=2, one a line.
    default: ""
  timeout:
    description: How long the stack may take to come up.
    default: 10m
  images:
    description: An archive of images, as for a cache. It is imported if it is there, and else written.
    default: ""
  archive:
    description: The path of a release's .tar.gz to install. Without it, devstack is built from this action's source.
    default: ""
outputs:
  name:
    description: The stack's name, for `devstack down --name`. It is set even if the stack does not come up.
    value: ${{ steps.up.outputs.name }}
runs:
  using: composite
  steps:
    - id: up
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
      env:
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_SET: ${{ inputs.set }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_IMAGES: ${{ inputs.images }}
        INPUT_ARCHIVE: ${{ inputs.archive }}
