-- How many services a figure must rest on: five, or most of a smaller basket.
SELECT least(5, count(*) // 2 + 1) AS services FROM basket
