"""Loading hospital price files, and comparing their prices."""
