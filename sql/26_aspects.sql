-- How well do the scorer's other scores of words and sentences agree with the raters'?

CREATE OR REPLACE MACRO aspects(group_by := NULL) AS TABLE
WITH own AS (
    SELECT input_row, subset, split FROM subset_utterances(group_by)
), pairs AS (
    SELECT input_row, unnest(['word accuracy', 'word stress']) AS aspect,
           unnest([accuracy_score, stress_score]) AS value,
           unnest([human_accuracy, human_stress]) AS rating
    FROM words
    UNION ALL
    SELECT input_row, unnest(['sentence accuracy', 'sentence fluency', 'sentence prosody']),
           unnest([accuracy_score, fluency_score, prosody_score]),
           unnest([human_accuracy, human_fluency, human_prosody])
    FROM utterances
)
SELECT subset, split, aspect, count(*) AS rated, pcc(value, rating) AS pcc,
       avg((value - rating) ** 2) AS mse
FROM pairs JOIN own USING (input_row)
WHERE value IS NOT NULL AND rating IS NOT NULL
GROUP BY subset, split, aspect
ORDER BY subset_order(subset), split, aspect;
