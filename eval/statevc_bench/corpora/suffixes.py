"""What a file's suffix says about whether it is a recording."""

AUDIO = (
    *(".flac", ".wav", ".ogg", ".opus", ".oga", ".mp3", ".m4a", ".mp4", ".aac", ".webm", ".mka"),
    *(".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".w64", ".wma", ".amr", ".3gp", ".wv"),
)
# These lie beside recordings: transcripts, alignments, features and plots.
NOT_AUDIO = (
    *(".txt", ".lab", ".json", ".csv", ".tsv", ".md", ".log", ".textgrid", ".phn", ".wrd"),
    *(".npy", ".npz", ".pt", ".png", ".jpg", ".pdf", ".db", ".ini"),
)
