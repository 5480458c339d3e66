load_from:
  - python_module:
      module_name: civiclake.definitions
      attribute: defs
      location_name: civiclake
