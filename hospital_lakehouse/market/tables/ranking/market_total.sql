-- The sums of each line against the compared hospitals' average prices.
FROM weighed_line WHERE yardstick = 'market'
