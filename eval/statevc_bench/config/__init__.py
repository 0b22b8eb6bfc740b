"""The edge where Hydra's configs become typed objects. Nothing outside sees a DictConfig."""
