/*
grain = "One row per plan class, insurer, basis and service line."
kind = "stored"
by_payer = true
columns = "line_total"
*/
FROM weighed_line WHERE yardstick <> 'market'
