"""What every suite uses: measuring commands, inputs, peers, and the table of figures."""
