# For `dagster dev`, which has no token: the graph of ./.dev-lake, and never of your own home.
load_from:
  - python_module:
      module_name: civiclake.definitions
      attribute: development_defs
      location_name: civiclake
