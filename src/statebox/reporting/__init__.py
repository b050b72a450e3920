"""What a run says: figures, comparisons and pages."""
