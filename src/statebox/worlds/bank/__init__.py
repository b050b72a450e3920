"""Quillpenny Bank, a made-up bank."""
