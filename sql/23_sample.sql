-- Which few utterances show the run's range? `size` of them, evenly from the worst to the best.

CREATE OR REPLACE MACRO sample_utterances(size := 24) AS TABLE
WITH ranked AS (
    SELECT input_row, row_number() OVER (ORDER BY avg(gop_af), input_row) - 1 AS place,
           count(*) OVER () - 1 AS last_place
    FROM phones
    GROUP BY input_row
), chosen AS (
    SELECT input_row, place
    FROM ranked
    WHERE place = 0 OR place * (size - 1) // last_place > (place - 1) * (size - 1) // last_place
)
SELECT u.input_row, utt_id, speaker, text, duration_s, score, human_score, mismatch, narrowband,
       audio_path, audio_row, audio_start_s, audio_end_s
FROM utterances AS u JOIN chosen USING (input_row)
ORDER BY chosen.place;
