"""Thistlewhisk Goods, a made-up online shop."""
