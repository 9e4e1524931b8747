-- How many words and utterances carry a mark that qualifies their scores?

CREATE OR REPLACE MACRO marks() AS TABLE
SELECT unnest(['omitted', 'guessed']) AS mark, 'words' AS "of",
       unnest([count(*) FILTER (omitted), count(*) FILTER (guessed)]) AS "count",
       unnest(['they were not read', 'no dictionary has them']) AS meaning
FROM words
UNION ALL
SELECT unnest(['mismatch', 'narrowband']), 'utterances',
       unnest([count(*) FILTER (mismatch), count(*) FILTER (narrowband)]),
       unnest(['the recording seems to be of another text', 'the audio is telephone-band'])
FROM utterances;
