"""What a source's columns can hold, and the names that each is recognised by, best first."""

ROLES = {
    "audio": (
        *("audio", "audio_path", "audio_filepath", "audio_file", "path", "file", "file_name"),
        *("filename", "wav", "wav_path", "wav_filename", "recording"),
    ),
    "text": ("text", "transcript", "transcription", "sentence", "normalized_text", "prompt"),
    "text_file": ("text_file", "text_filepath"),
    "id": ("id", "utt_id", "utterance_id"),
    "speaker": ("speaker", "speaker_id", "client_id"),
    "split": ("split",),
    "start": ("start", "start_s", "offset"),
    "end": ("end", "end_s"),
    "duration": ("duration",),
    "phones": ("phones", "phonemes", "ipa"),
    "phone_scores": ("phone_scores",),
    "labels": ("textgrid", "label_file"),
    "alignment": ("alignment_file",),
    "score": ("human_score",),
    "accuracy": ("human_accuracy",),
    "fluency": ("human_fluency",),
    "prosody": ("human_prosody",),
}
