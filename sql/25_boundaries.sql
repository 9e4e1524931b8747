-- What share of the phone boundaries lies within 25, 50 and 100 ms of a person's?
-- Each phone's start counts, and its end where the person did not start the next phone there.

CREATE OR REPLACE MACRO boundaries(group_by := NULL) AS TABLE
WITH placed AS (
    SELECT subset, split, start_s - human_start_s AS at_start,
           CASE WHEN human_end_s IS DISTINCT FROM lead(human_start_s) OVER in_order
                THEN end_s - human_end_s END AS at_end
    FROM subset_phones(group_by)
    WHERE human_start_s IS NOT NULL OR human_end_s IS NOT NULL
    WINDOW in_order AS (PARTITION BY input_row ORDER BY phone_index)
), errors AS (
    SELECT subset, split, round(1000 * abs(unnest([at_start, at_end])), 6) AS ms FROM placed
)
SELECT subset, split, count(ms) AS boundaries, share(ms <= 25) AS within_25_ms,
       share(ms <= 50) AS within_50_ms, share(ms <= 100) AS within_100_ms, avg(ms) AS mean_ms
FROM errors
GROUP BY subset, split
ORDER BY subset_order(subset), split;
