"""A quality floor for replies: complaints through a journey, the study of conditions, and the live call."""
