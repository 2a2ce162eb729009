"""Typed settings that several layers share. They do not import torch, so recipes parse quickly."""
