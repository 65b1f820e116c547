"""Pretrained models: their stored bases, tokenizers, adapters and cached features."""
