"""FreeVC and FreeVC-S (Li, Tu and Xiao, ICASSP 2023), for inference with the released weights."""
