"""What each workflow rule calls."""

# Jobs get the settings through the environment: on the command line they would have to survive
# a shell, and as a rule's parameter any change would rerun every rule.
SETTINGS_VARIABLE = "SBFPIPE_SETTINGS"

# Huge pages for PyTorch's large tensors: touching fresh 4 kB pages costs more than filling them.
JOB_ENVIRONMENT = {"THP_MEM_ALLOC_ENABLE": "1"}
